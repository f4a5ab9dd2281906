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
import { parse } from 'yaml';
import { readStatus } from '../../../../src/cli/status/command.ts';
import { renderStatus } from '../../../../src/cli/status/output/terminal.ts';
import { renderValues } from '../../../../src/cli/status/output/values.ts';
import { historyOf, LABEL, ownedBy, pod, UUID, waiter, WEB } from './fixtures.ts';

const MAIN = join(import.meta.dirname, '../../../../src/cli/main.ts');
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
    .get(/lease-handoff\/configmaps\/lease-handoff$/, (_, response) => {
      if (!lists.config) return response.sendStatus(404);
      const metadata = { namespace: 'lease-handoff', annotations: { 'meta.helm.sh/release-name': 'ours' } };
      return response.json({ metadata, data: { 'config.yaml': JSON.stringify(lists.config) } });
    })
    .get(/\/(deployments|validating\w+|fences)\/[^/]+$/, (_, response) =>
      response.json({ metadata: {}, status: { readyReplicas: 2 } }),
    )
    .post(/subjectaccessreviews$/, ({ path }, response) => {
      requests.push(path);
      response.json({ status: { allowed: true } });
    })
    .get(
      /\/(pods|leases|configmaps|endpoints|namespaces|deployments|\w+sets|handoverhistories)$/,
      ({ path, query, params }, response) => {
        requests.push(path);
        if (typeof lists[params[0]] === 'number') return response.sendStatus(lists[params[0]]);
        if (query.watch) {
          if (!lists.events || query.resourceVersion !== '7') return response.sendStatus(403);
          return response.write(lists.events.map((event) => `${JSON.stringify(event)}\n`).join(''));
        }
        const [, part, field, value] = /^(\w+)\.(\w+)=(.*)$/.exec(String(query.fieldSelector)) ?? [];
        const namespace = /namespaces\/([^/]+)/.exec(path)?.[1];
        const all = (lists[params[0]] ?? []).filter(
          (o) => (!namespace || o.metadata.namespace === namespace) && (!part || o[part][field] === value),
        );
        const from = Number(query.continue ?? 0);
        const to = from + Number(query.limit);
        return response.json({
          items: all.slice(from, to),
          metadata: { resourceVersion: '7', continue: to < all.length ? String(to) : '' },
        });
      },
    );
}

const lease = (namespace, name, holderIdentity) => ({
  metadata: { namespace, name },
  spec: { holderIdentity, acquireTime: '2026-01-01T11:00:00.000000Z', leaseDurationSeconds: 60 },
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

  const stampedLease = (holder, { metadata: { uid } }, renewTime = new Date().toISOString()) => {
    const { metadata, spec } = lease('apps', 'lock', holder);
    const annotations = { 'lease-handoff.io/holder': `${uid}/${spec.acquireTime}/${holder}` };
    return {
      metadata: { ...metadata, annotations, labels: { 'lease-handoff.io/watched': 'true' } },
      spec: { ...spec, renewTime },
    };
  };
  const db = (namespace, name, labels = {}, spec = {}) =>
    pod({ namespace, name, labels, ...ownedBy('StatefulSet', 'db') }, { serviceAccountName: 'db', ...spec });
  const ENROLLED = { [LABEL]: 'after-exit' };
  const HOST = { hostNetwork: true };
  const rivals: [string, string, object, any, boolean][] = [
    ['an unlabelled replica, if the holder names no pod', 'primary', {}, db('apps', 'db-1'), true],
    ['a namesake elsewhere, whose name is a part of the holder', 'db-0:8080', {}, db('other', 'db-0'), true],
    ["a pod elsewhere on the node's network", 'node-1', HOST, db('other', 'agent', {}, HOST), true],
    ['a pod of another account', 'primary', {}, db('apps', 'db-1', {}, { serviceAccountName: 'x' }), false],
    ['a namesake by its hostname', 'db-0', {}, db('other', 'x', {}, { hostname: 'db-0' }), true],
  ];
  for (const [name, holder, spec, other, isRival] of rivals) {
    it(`finds ${isRival ? 'a' : 'no'} rival in ${name}`, async (t) => {
      const leader = db('apps', 'db-0', ENROLLED, spec);
      const { kubeconfig } = await serve(
        t,
        cluster({ pods: [leader, other], leases: [stampedLease(holder, leader)] }),
      );
      for (const allNamespaces of [false, true]) {
        const { locks } = await readStatus({ kubeconfig, allNamespaces });
        assert.equal(
          locks[0].reasons.some(({ code }) => code === 'rival-pod'),
          isRival,
        );
      }
    });
  }

  it('takes the retry period from a watch, and estimates it if that is silent or refused', async (t) => {
    const leader = member('apps', 'a');
    const at = (ms) => stampedLease('a', leader, new Date(start + ms).toISOString());
    const start = Date.now();
    const events = [{ type: 'MODIFIED', object: at(5004) }];
    const seen = async (events, look) => {
      const { kubeconfig } = await serve(t, cluster({ pods: [leader], leases: [at(0)], events }));
      const { locks, notes } = await readStatus({ kubeconfig, look });
      return [locks[0].retryPeriod, notes];
    };
    const estimate = { seconds: 15, estimated: true };
    assert.deepEqual(await seen(events, 120), [{ seconds: 5, estimated: false }, []]);
    assert.deepEqual(await seen([], 0.2), [estimate, []]);
    assert.deepEqual(await seen(undefined, 120), [
      estimate,
      ['You may not watch Leases, so retry periods are estimates.'],
    ]);
  });

  const web = {
    metadata: { namespace: 'apps', name: 'web' },
    spec: { selector: { matchLabels: { app: 'web' } }, template: {} },
  };

  it("counts a lock whose pod is gone as its workload's, also in another namespace", async (t) => {
    const leases = [lease('kube-system', 'lock', WEB), lease('apps', 'strange', 'a-laptop')];
    const read = async (pods) => {
      const { kubeconfig } = await serve(t, cluster({ pods, leases, deployments: [web] }));
      return readStatus({ kubeconfig, look: 0 });
    };
    const rows = ({ locks }) => locks.map(({ workload, reasons }) => [workload?.name, reasons[0].code]);
    const document = await read([]);
    assert.deepEqual(rows(document), [
      [undefined, 'no-pod'],
      ['web', 'holder-gone'],
    ]);
    assert.match(renderStatus(document, Infinity), /^Covered .*: 0 of 1 lock/m);
    assert.match(renderValues(document), /Left out: deployment\/web in apps/);
    assert.deepEqual(rows(await read([pod({ namespace: 'third' })])), [[undefined, 'no-pod']]);
  });

  it("leaves out the lock of another namespace's workload of the same name", async (t) => {
    const held = stampedLease(WEB, pod({ namespace: 'another' }));
    const metadata = { ...held.metadata, namespace: 'another' };
    const leases = [
      { ...held, metadata },
      { metadata: { ...metadata, name: 'freed' }, spec: { ...held.spec, holderIdentity: '' } },
    ];
    const served = await serve(t, cluster({ leases, deployments: [web] }));
    assert.deepEqual((await readStatus({ ...served, look: 0 })).locks, []);
  });

  it('judges a wait by the strategy and the standbys of a holder in another namespace', async (t) => {
    const { metadata, spec } = stampedLease(WEB, pod());
    const leases = [{ metadata: { ...metadata, namespace: 'kube-system' }, spec }];
    const waits = async (type, pods) => {
      const deployments = [{ ...web, spec: { ...web.spec, strategy: { type } } }];
      const { kubeconfig } = await serve(t, cluster({ config: {}, pods, leases, deployments }));
      const { locks } = await readStatus({ kubeconfig, namespace: 'kube-system', look: 0 });
      return locks[0].wait.reasons.map(({ code }) => code);
    };
    assert.deepEqual(await waits('RollingUpdate', [waiter(90)]), []);
    assert.deepEqual(await waits('Recreate', [waiter(90)]), ['no-successor']);
    assert.deepEqual(await waits('Recreate', [waiter(90), pod({ name: 'standby' })]), []);
  });

  it("says that nobody leads by the API server's clock, whatever the user's and the holder's say", async (t) => {
    const leaderless = async (serverAheadMs, silentMs, spec = {}) => {
      const leader = pod({ labels: ENROLLED });
      const held = stampedLease(WEB, leader, '2026-01-01T11:00:00.000000Z');
      const now = Math.floor(Date.now() / 1000) * 1000 + serverAheadMs;
      const managedFields = [
        { time: new Date(now - silentMs).toISOString(), fieldsV1: { 'f:spec': { 'f:renewTime': {} } } },
      ];
      const leases = [{ metadata: { ...held.metadata, managedFields }, spec: { ...held.spec, ...spec } }];
      const app = express()
        .use((_, response, next) => (response.set('Date', new Date(now).toUTCString()), next()))
        .use(cluster({ pods: [leader], leases, deployments: [web] }));
      return (await readStatus({ ...(await serve(t, app)), look: 0 })).locks[0].leaderlessSeconds;
    };
    const [HOUR, FREED] = [3_600_000, { holderIdentity: '', leaseDurationSeconds: 1 }];
    assert.equal(await leaderless(-HOUR, 2000), null);
    assert.equal(await leaderless(HOUR, HOUR / 2), 1800);
    assert.equal(await leaderless(0, 2000, FREED), null);
    assert.equal(await leaderless(0, 70_000, FREED), 70);
  });

  it('makes no review of a pod that renews under its stamp, and only a few of its namesakes', async (t) => {
    const reviewsWith = async (length, holder = 'db-0') => {
      const requests: string[] = [];
      const pods = Array.from({ length }, (_, i) => db(i === 0 ? 'apps' : `tenant-${i}`, 'db-0', ENROLLED));
      const served = await serve(t, cluster({ pods, leases: [stampedLease(holder, pods[0])] }, requests));
      await readStatus({ ...served, look: 0, allNamespaces: holder !== 'db-0' });
      return requests.filter((path) => path.endsWith('reviews')).length;
    };
    assert.deepEqual([await reviewsWith(1), await reviewsWith(20), await reviewsWith(200)], [0, 4, 4]);
    assert.equal(await reviewsWith(20, `db-0_${UUID}`), 0);
  });

  it('tells by the stamp that a pod is gone, also beside its namesake', async (t) => {
    const next = db('apps', 'db-0');
    const leases = [stampedLease('db-0', { metadata: { uid: 'earlier' } })];
    const { kubeconfig } = await serve(t, cluster({ pods: [next], leases }));
    const { locks } = await readStatus({ kubeconfig, look: 0 });
    assert.equal(locks[0].reasons[0].code, 'holder-gone');
  });

  it('reads the histories, and does with estimates where it cannot', async (t) => {
    const read = async (handoverhistories) => {
      const lists = { config: {}, pods: [pod()], leases: [lease('apps', 'lock', WEB)], handoverhistories };
      const { locks, notes } = await readStatus({
        ...(await serve(t, cluster(lists))),
        look: 0,
        allNamespaces: true,
      });
      return [locks[0].measuredGapSeconds, notes.join()];
    };
    assert.deepEqual(await read([historyOf({}), { junk: true }]), [{ min: 17, max: 17 }, '']);
    assert.match((await read(403))[1], /^You may not list HandoverHistories/);
    assert.match((await read(404))[1], /^This install keeps no HandoverHistories/);
  });

  it('prints values that keep the installed targets as they are spelled', async (t) => {
    const installed = {
      namespaceSelector: { matchLabels: { team: 'a' } },
      selector: { matchLabels: { app: 'web' } },
      election: 'after-exit',
      wait: '1m30s',
    };
    const pods = ['apps', 'teams'].map((namespace) =>
      pod({ namespace, name: `${WEB}-${namespace}`, labels: { app: 'web' } }),
    );
    const lists = {
      config: { targets: [installed] },
      namespaces: [{ metadata: { name: 'apps' } }, { metadata: { name: 'teams', labels: { team: 'a' } } }],
      pods,
      leases: pods.map(({ metadata: { namespace, name } }) => lease(namespace, 'lock', name)),
    };
    const { kubeconfig } = await serve(t, cluster(lists));
    const flags = ['-A', '--look', '0', '-o', 'values', '--kubeconfig', kubeconfig];
    const { stdout } = await promisify(execFile)(process.execPath, [MAIN, 'status', ...flags]);
    assert.deepEqual(parse(stdout).targets, [
      installed,
      { namespace: 'apps', selector: installed.selector, election: 'enabled', static: false },
    ]);
    assert.match(
      stdout,
      /^# +helm upgrade ours "\$CHART" --kubeconfig \S+ -n lease-handoff --reset-then-reuse-values -f targets.yaml$/m,
    );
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
