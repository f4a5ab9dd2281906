/** The real command against a stand-in server, for what a lab cannot stage cheaply: size, and a wrong address. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { promisify } from 'node:util';
import express from 'express';
import { readStatus } from '../../../src/diagnose/status/command.ts';
import { ownedBy, pod } from '../core/status/fixtures.ts';

const MAIN = join(import.meta.dirname, '../../../src/cli/main.ts');
const folder = mkdtempSync(join(tmpdir(), 'status-'));
after(() => rmSync(folder, { recursive: true }));

async function serve(t, app) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  const kubeconfig = join(folder, String(port));
  const config = {
    clusters: [
      { name: 'c', cluster: { server: `http://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true } },
    ],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u', namespace: 'apps' } }],
    users: [{ name: 'u', user: {} }],
    'current-context': 'c',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return { kubeconfig, server };
}

function cluster(lists, requests: string[] = []) {
  return express()
    .get('/version', (_, response) => response.json({ gitVersion: 'v1.34.0' }))
    .get(/\/(pods|leases|configmaps|endpoints)$/, ({ path, query, params }, response) => {
      requests.push(path);
      const namespace = /namespaces\/([^/]+)/.exec(path)?.[1];
      const all = (lists[params[0]] ?? []).filter((o) => !namespace || o.metadata.namespace === namespace);
      const from = Number(query.continue ?? 0);
      const to = from + Number(query.limit);
      response.json({
        items: all.slice(from, to),
        metadata: { continue: to < all.length ? String(to) : '' },
      });
    });
}

const lease = (namespace, name, holderIdentity) => ({
  metadata: { namespace, name },
  spec: { holderIdentity, acquireTime: '2026-01-01T11:00:00.000000Z' },
});
const member = (namespace, name) => pod({ namespace, name, ...ownedBy('DaemonSet', name) });

describe('status', () => {
  it('reads every page of a large cluster', async (t) => {
    const pods = Array.from({ length: 3000 }, (_, i) => member('apps', `pod-${i}`));
    const leases = Array.from({ length: 1000 }, (_, i) => lease('apps', `lock-${i}`, `pod-${i * 3}`));
    const { kubeconfig } = await serve(t, cluster({ pods, leases }));
    const { locks } = await readStatus({ kubeconfig, allNamespaces: true });
    assert.equal(locks.filter((row) => row.pod?.name === row.holder).length, 1000);
  });

  it("takes the context's namespace, and lists all pods only for a holder that is not in it", async (t) => {
    const requests = [];
    const pods = [member('apps', 'a'), member('other', 'b')];
    const leases = [lease('kube-system', 'of-a', 'a'), lease('kube-system', 'of-b', 'b')];
    const { kubeconfig } = await serve(t, cluster({ pods, leases }, requests));
    const holders = async (namespace) =>
      (await readStatus({ kubeconfig, namespace })).locks.map((row) => row.pod?.name);

    assert.deepEqual(await holders(undefined), ['a']);
    assert.ok(!requests.includes('/api/v1/pods'));
    assert.deepEqual(await holders('kube-system'), ['a', 'b']);
  });

  it('tells a web page and a refused login from a cluster', async (t) => {
    const page = await serve(
      t,
      express().use((_, response) => response.send('<html>')),
    );
    await assert.rejects(readStatus(page), /does not answer as a Kubernetes API server$/);
    const login = await serve(
      t,
      express().use((_, response) => response.sendStatus(401)),
    );
    await assert.rejects(readStatus(login), /does not accept your credentials$/);
  });

  it('ends with one line and status 1 when the cluster is unreachable', async (t) => {
    const { kubeconfig, server } = await serve(t, express());
    server.close();
    await assert.rejects(
      promisify(execFile)(process.execPath, [MAIN, 'status', '--kubeconfig', kubeconfig]),
      {
        code: 1,
        stdout: '',
        stderr:
          /^lease-handoff: cannot reach the API server at http:\/\/127\.0\.0\.1:\d+: connect ECONNREFUSED .*\n$/,
      },
    );
  });
});
