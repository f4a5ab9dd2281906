import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { createCa, issueLeaf } from '../../../../src/cli/certs/issue.ts';
import { Api } from '../../../../src/cluster/client/api.ts';
import { defaultNamespace } from '../../../../src/cluster/client/connect.ts';
import { inCluster } from '../../../../src/cluster/client/in-cluster.ts';

test('a pod follows its rotated token and CA, also to one API server by its address', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'serviceaccount-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const write = (name, content) => writeFileSync(join(folder, name), content);
  const ca = createCa(1);
  const { cert, key } = issueLeaf(ca, 'ns', 1);
  const server = createServer({ cert, key }, ({ headers }, response) =>
    response.end(JSON.stringify(headers.authorization)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  write('namespace', 'apps');
  write('token', 'first\n');
  write('ca.crt', 'not yet the CA');

  // Only the name in the certificate comes from the host. The call goes to the address.
  const env = { KUBERNETES_SERVICE_HOST: 'lease-handoff.ns.svc', KUBERNETES_SERVICE_PORT: '443' };
  const api = new Api(inCluster(env, folder)).at(`127.0.0.1:${server.address().port}`);
  t.after(() => api.close());
  await assert.rejects(api.get('/x'), /certificate/);
  write('ca.crt', ca.cert);
  assert.equal(await api.get('/x'), 'Bearer first');
  write('token', 'second');
  assert.equal(await api.get('/x'), 'Bearer second');
  assert.equal(defaultNamespace(api), 'apps');
});

test('serve in a pod does not load @kubernetes/client-node', () => {
  const source = (path) => JSON.stringify(import.meta.resolve(`../../../../src/${path}`));
  const script = `
    require('node:module').registerHooks({
      resolve: (name, context, next) => next(name.replace('@kubernetes/client-node', 'must-not-be-loaded'), context),
    });
    import(${source('cli/serve/run.ts')})
      .then(() => import(${source('cluster/client/connect.ts')}))
      .then(({ connect }) => console.log(connect().config.getCurrentCluster().server));`;
  const env = {
    KUBECONFIG: join(import.meta.dirname, 'none'),
    KUBERNETES_SERVICE_HOST: '::1',
    KUBERNETES_SERVICE_PORT: '6443',
  };
  assert.equal(String(execFileSync(process.execPath, ['-e', script], { env })), 'https://[::1]:6443\n');
});
