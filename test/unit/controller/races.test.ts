/** Races that a real cluster cannot be made to show on demand: the cache lags, or a write meets a conflict. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pino } from 'pino';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { slimPod } from '../../../src/cluster/cache/slim-pod.ts';
import { Keeper, reconcileBackup } from '../../../src/fence/keeper.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { DELETING, pod, running, stamp, UUID } from '../fixtures.ts';
import { mockClocks } from '../clocks.ts';

const UID = pod().metadata.uid;
const labels = { 'lease-handoff.io/election': 'pre-stop' };
const containers = [{ name: 'app', lifecycle: { preStop: { exec: { command: ['/.lease-handoff/shim'] } } } }];
const leader = (state, metadata) =>
  pod({ containers: { app: [state] }, spec: { containers }, metadata: { labels, ...metadata } });
const lease = (resourceVersion, renewed, more = {}) => ({
  metadata: {
    namespace: 'ns',
    name: 'lock',
    uid: 'uid-lock',
    resourceVersion,
    labels: { 'lease-handoff.io/watched': 'true' },
    annotations: { 'lease-handoff.io/holder': `${UID}/${stamp(10)}/web-abc12_${UUID}`, ...more.annotations },
  },
  spec: {
    holderIdentity: more.holder ?? `web-abc12_${UUID}`,
    leaseDurationSeconds: 15,
    acquireTime: stamp(10),
    renewTime: stamp(renewed),
  },
});

/** A controller's parts, with `cached` in the cache. The test may change `server` at any time. */
function setUp(cached, differences = {}) {
  const server = { ...cached, allowed: true, ...differences };
  const writes = [];
  const api = {
    get: async (path) => (path.includes('/pods/') ? server.pod : server.lease),
    create: async (path, body) =>
      path.endsWith('reviews')
        ? { status: { allowed: server.allowed && body.spec.resourceAttributes.resource === 'leases' } }
        : writes.push({ path, body }),
    patch: async (path, body) => {
      writes.push({ path, body });
      server.onPatch?.(path);
      return {};
    },
  };
  const [config, log] = [parseConfig(''), pino({ level: 'silent' })];
  const cache = new ClusterCache(api, config, log);
  Object.defineProperty(cache, 'fenceInPlace', { value: true });
  cache.fence = { metadata: {} };
  cache.pods.accept(undefined, slimPod(cached.pod));
  cache.locks.accept(undefined, readLease(cached.lease));
  return { server, writes, context: { api, config, log, cache }, cache };
}

test("a replica whose cache lags does not drop the other's copy of a Fence entry", async () => {
  const { context, cache, writes } = setUp({ pod: leader(running(0)), lease: lease('7', 99) });
  const annotations = {
    [`fenced.lease-handoff.io/${UUID}`]: 'ns/lock=old',
    'fenced.lease-handoff.io/gone': '',
    'lease-handoff.io/fenced-pods': `${UUID}=ns/old`,
  };
  cache.installNamespace = { metadata: { name: 'home', resourceVersion: '3', annotations } };
  context.api.get = async () => ({
    pods: { [UUID]: { namespace: 'ns', name: 'old', locks: ['ns/lock=old'] } },
  });
  await reconcileBackup(context);
  assert.deepEqual(writes, [
    {
      path: '/api/v1/namespaces/home',
      body: {
        metadata: {
          resourceVersion: '3',
          labels: { 'lease-handoff.io/idle': null },
          annotations: { 'fenced.lease-handoff.io/gone': null },
        },
      },
    },
  ]);
});

test('a fence is lifted 30 s after the pod is gone, and not when it only lost its label or the clock steps', async (t) => {
  const stepClock = mockClocks(t, { apis: ['Date', 'setTimeout'] });
  const { context, cache, server, writes } = setUp({
    pod: leader(running(0), DELETING),
    lease: lease('7', 99),
  });
  cache.fence = { metadata: {}, pods: { [UID]: { namespace: 'ns', name: 'web-abc12' } } };
  cache.pods.accept(cache.pods.get(UID).pod, undefined);
  const keeper = new Keeper(context);
  const after = async (ms) => {
    await keeper.reconcile();
    t.mock.timers.tick(ms);
    await keeper.reconcile();
    return writes.map(({ body }) => body);
  };
  assert.deepEqual(await after(600_000), []);
  server.pod = leader(running(0), { uid: 'a namesake' });
  assert.deepEqual(await after(29_999), []);
  stepClock(3600);
  assert.deepEqual(await after(0), []);
  stepClock(-7200);
  assert.deepEqual(await after(1), [{ pods: { [UID]: null } }]);
});
