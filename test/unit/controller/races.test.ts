/** Races that a real cluster cannot be made to show on demand: the cache lags, or a write meets a conflict. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { slimPod } from '../../../src/cluster/cache/slim-pod.ts';
import { Fencing } from '../../../src/fence/fencing.ts';
import { Keeper, reconcileBackup } from '../../../src/fence/keeper.ts';
import { Exits } from '../../../src/after-exit/releaser.ts';
import { reconcileLeader, Rewrites } from '../../../src/hook/leaders.ts';
import { Marks } from '../../../src/hook/marks.ts';
import { Holders } from '../../../src/holder/holders.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { DELETING, ended, pod, running, stamp, UUID } from '../fixtures.ts';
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
  const [writes, reports] = [[], []];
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
  const report = async (_claim, outcome, { reason }) => reports.push(`${outcome} ${reason}`);
  const reporter = { report, hasReported: () => false };
  const fence = new Fencing({ api, config, log, cache, holds: { hold: async () => {} } });
  fence.servers.count(1);
  const context = { api, config, log, cache, fence, reporter, holders: new Holders(api, config, cache) };
  return { server, writes, reports, context, cache, exits: new Exits(context, { open: report }) };
}

describe('release after exit', () => {
  const crashed = { pod: leader(ended(0, 100)), lease: lease('7', 99) };

  test('is guarded by the version that was just read, not the cached one', async () => {
    const { exits, writes, reports } = setUp(crashed, { lease: lease('8', 99) });
    await exits.reconcile('ns/lock');
    assert.deepEqual(
      [writes.map(({ body }) => body.metadata.resourceVersion), reports],
      [['8'], ['released crashed']],
    );
  });

  test('decides all over again after a conflict', async () => {
    const { exits, server, writes, reports } = setUp(crashed);
    server.onPatch = () => {
      server.lease = lease('8', 105, { holder: 'successor' });
      throw new ApiError(409, 'conflict');
    };
    assert.ok((await exits.reconcile('ns/lock')) > 0);
    assert.equal(await exits.reconcile('ns/lock'), undefined);
    assert.deepEqual([writes.length, reports], [1, []]);
  });

  for (const [title, difference] of Object.entries({
    'the lock was renewed': { lease: lease('8', 105) },
    'the label was removed': { pod: leader(ended(0, 100), { labels: {} }) },
    'the rights were taken away': { allowed: false },
  })) {
    test(`writes nothing if, unknown to the cache, ${title}`, async () => {
      const { exits, writes } = setUp(crashed, difference);
      await exits.reconcile('ns/lock');
      assert.deepEqual(writes, []);
    });
  }
});

test('a replica that lags writes no Leader for a pod that has lost the lock', async () => {
  const cached = { pod: leader(running(0)), lease: lease('7', 99) };
  const { context, server, writes } = setUp(cached, { lease: lease('9', 105, { holder: 'successor' }) });
  await reconcileLeader(context, UID, new Rewrites());
  assert.deepEqual(writes, []);
  server.lease = cached.lease;
  await reconcileLeader(context, UID, new Rewrites());
  assert.deepEqual(
    writes.map(({ body }) => body.metadata.name),
    [UID],
  );
});

test('a replica writes no Leader on a right that it only remembers', async () => {
  const { context, server, writes } = setUp({ pod: leader(running(0)), lease: lease('7', 99) });
  await reconcileLeader(context, UID, new Rewrites());
  server.allowed = false;
  await reconcileLeader(context, UID, new Rewrites());
  assert.equal(writes.length, 1);
});

test('a replica whose Leader another release keeps deleting writes it ever less often', async (t) => {
  mockClocks(t, { apis: ['Date', 'setTimeout'] });
  const { context, writes } = setUp({ pod: leader(running(0)), lease: lease('7', 99) });
  const rewrites = new Rewrites();
  for (let i = 0; i < 100; i++) {
    await reconcileLeader(context, UID, rewrites);
    t.mock.timers.tick(100);
  }
  // At 0, 0.5, 1.5, 3.5 and 7.5 s.
  assert.equal(writes.length, 5);
});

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
      body: { metadata: { resourceVersion: '3', annotations: { 'fenced.lease-handoff.io/gone': null } } },
    },
  ]);
});

test('a fence is lifted 30 s after the pod is gone, and not when it only lost its label or the clock steps', async (t) => {
  const stepClock = mockClocks(t, { apis: ['Date', 'setTimeout'] });
  const { context, cache, server, writes } = setUp({
    pod: leader(running(0), DELETING),
    lease: lease('7', 99),
  });
  cache.fence = { pods: { [UID]: { namespace: 'ns', name: 'web-abc12' } } };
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

describe('a mark that outlives its shim', () => {
  /** The cache has not seen the deletion. Gives the reports, once the mark is removed. */
  async function leaveMark(t, onFence) {
    // A clock that stands still, so that a slow machine cannot make the mark late.
    const annotations = { 'lease-handoff.io/leaving': `${UID}/${new Date(1000).toISOString()}` };
    const marked = lease('7', 99, { annotations });
    const scene = setUp({ pod: leader(running(0)), lease: marked }, { pod: leader(running(0), DELETING) });
    scene.server.onPatch = (path) => path.includes('fences') && onFence(scene.cache);
    for (const clock of [Date, performance]) t.mock.method(clock, 'now', () => 0);
    new Marks(scene.context).notice(readLease(marked));
    while (scene.writes.length < 1) await sleep(1, undefined, { signal: t.signal });
    t.mock.restoreAll();
    while (scene.writes.length < 2) await sleep(100, undefined, { signal: t.signal });
    assert.deepEqual(scene.writes[1].body.metadata, {
      resourceVersion: '7',
      annotations: { 'lease-handoff.io/leaving': null, 'lease-handoff.io/declined': null },
    });
    return scene.reports;
  }

  test('is removed, and the pod stays fenced with its lock', { timeout: 60_000 }, async (t) => {
    const raise = (cache) => (cache.fence = { pods: { [UID]: {} } });
    assert.deepEqual(await leaveMark(t, raise), ['not-released no-proof']);
  });

  test('is removed too if the Fence could not be written', { timeout: 60_000 }, async (t) => {
    assert.deepEqual(await leaveMark(t, () => assert.fail(new ApiError(403, 'forbidden'))), [
      'not-released fence-failed',
    ]);
  });
});
