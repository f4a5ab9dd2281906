/** The lab's API server on the host's loopback, so that a test can run the product's client in its own process. */
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { apiSocket, type ApiServer } from './settings.ts';

/** A kubeconfig for the administrator, or for the user `as`. It leads to any API server, or `only` to one, and lasts as long as this process. */
export async function loopbackKubeconfig(as?: string, only?: ApiServer): Promise<string> {
  const relay = createServer((socket) => {
    pipeline(socket.unref(), connect(apiSocket(only)).unref(), socket, () => {});
  });
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
  const server = `http://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const config = {
    clusters: [{ name: 'lab', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'lab', user: { as } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    'current-context': 'lab',
  };
  const folder = mkdtempSync(join(tmpdir(), 'kubeconfig-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  return join(folder, 'config');
}
