import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { pipeline } from 'node:stream';
import { CLUSTER_SCRIPT } from '../lab/index.ts';

export const portOf = (server: Server): number => (server.address() as AddressInfo).port;

/**
 * A build downloads packages, so it cannot run on the lab's network. This carries its connections there, by default to
 * the relay's own port on loopback.
 */
export async function relayIntoLab(to?: { hostname: string; port: string }): Promise<Server> {
  const relay = createServer((socket) => {
    const args = ['run', 'busybox', 'nc', to?.hostname ?? '127.0.0.1', to?.port ?? String(portOf(relay))];
    const nc = spawn(CLUSTER_SCRIPT, args, { stdio: ['pipe', 'pipe', 'ignore'] });
    pipeline(socket, nc.stdin, () => {});
    pipeline(nc.stdout, socket, () => nc.kill());
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return relay;
}
