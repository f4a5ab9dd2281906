/** `serve` as a process, with no API server behind its kubeconfig. */
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import request from 'supertest';

const SERVE = [join(import.meta.dirname, '../../../src/cli/main.ts'), 'serve'];
const folder = mkdtempSync(join(tmpdir(), 'serve-'));
after(() => rmSync(folder, { recursive: true }));

function file(name, content) {
  writeFileSync(join(folder, name), JSON.stringify(content));
  return join(folder, name);
}

async function listen(t, handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return server;
}

test('it names every setting that is wrong', async () => {
  const failure = await promisify(execFile)(process.execPath, [...SERVE, '--port', '8080']).catch(
    (error) => error,
  );
  assert.equal(failure.code, 1);
  assert.match(
    failure.stderr,
    /shim\.image must be set.*\n--tls-dir is needed.*\n--port and --health-port must differ/,
  );
});

test('while the API server fails it is alive but not ready, and SIGTERM ends it', async (t) => {
  const broken = await listen(t, (_request, response) => response.writeHead(500).end());
  const spare = await listen(t);
  const { port } = spare.address();
  spare.close();
  const cluster = { server: `http://127.0.0.1:${broken.address().port}`, 'insecure-skip-tls-verify': true };
  const kubeconfig = file('kubeconfig', {
    clusters: [{ name: 'c', cluster }],
    users: [{ name: 'u', user: {} }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'c',
  });
  const config = file('config', { preStop: { enabled: false } });
  const flags = ['--config', config, '--kubeconfig', kubeconfig, '--health-port', String(port)];
  const child = spawn(process.execPath, [...SERVE, ...flags], { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => child.kill('SIGKILL'));
  const [output] = await once(child.stdout, 'data');
  assert.match(String(output), /watch failed, and will be retried/);

  const health = request(`http://127.0.0.1:${port}`);
  await health.get('/healthz').expect(200);
  await health.get('/readyz').expect(503);
  await health.get('/metrics').expect(200, /^lease_handoff_watch_staleness_seconds\{resource="pods"} /m);
  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});
