/** How long the hold lasts, and what a handover costs while it does. */
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pino } from 'pino';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { Removal } from '../../../src/removal/removal.ts';

const HOLD = 'lease-handoff.io/hold-first';

/** An install whose policy and binding have the hold. `after` lets time pass and sweeps, and gives whether it stays. */
function setUp(t) {
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const held = { metadata: { finalizers: [HOLD] } };
  const fence = { metadata: { uid: 'first' } };
  const calls = [];
  const api = {
    get: async (path) => {
      calls.push(path);
      if (path.endsWith('/lease-handoff-fence')) return structuredClone(held);
      return path.endsWith('/fences/default') ? fence : undefined;
    },
    patch: async (path, { metadata }) => {
      calls.push(path);
      if (path.includes('policies/') && metadata['$deleteFromPrimitiveList/finalizers'])
        held.metadata.finalizers = [];
      return {};
    },
  };
  const cache = Object.assign(new EventEmitter(), {
    fence,
    fenceInPlace: true,
    pods: new Map(),
    leaders: new Map(),
    guard: (name) => (name === 'lease-handoff-fence' ? { policy: held, binding: held } : {}),
  });
  const log = pino({ level: 'silent' });
  const removal = new Removal({ api, cache, log, config: parseConfig(''), installNamespace: 'home' });
  removal.queue.setConcurrency(1);
  const after = async (ms) => {
    now += ms;
    removal.queue.add('lease-handoff');
    await nextTurn();
    return held.metadata.finalizers.includes(HOLD);
  };
  const deleteLeader = (graceMs) => {
    const metadata = { uid: 'a', deletionTimestamp: new Date(Date.now() + graceMs).toISOString() };
    const pod = { metadata, status: { phase: 'Running', containerStatuses: [{ state: { running: {} } }] } };
    cache.pods.set('a', { pod });
    cache.leaders.set('a', { spec: { release: 'before-stop' } });
    cache.emit('pod', pod);
  };
  cache.emit('guard');
  return { after, cache, calls, deleteLeader, held, removal };
}

test('the hold stays for 30 s, and no longer', async (t) => {
  const { after } = setUp(t);
  assert.deepEqual([await after(0), await after(29_999), await after(1)], [true, true, false]);
});

test('under the hold, a handover writes no policy and starts no sweep', async (t) => {
  const { after, cache, calls, deleteLeader, removal } = setUp(t);
  await after(0);
  calls.length = 0;
  deleteLeader(60_000);
  await removal.fence.hold(HOLD);
  cache.fence.metadata.finalizers = ['lease-handoff.io/a'];
  cache.emit('fence');
  await nextTurn();
  assert.deepEqual(calls, []);
});

test('the hold stays for a leader that is about to be fenced, but not beyond its grace period', async (t) => {
  const { after, deleteLeader } = setUp(t);
  deleteLeader(60_000);
  assert.equal(await after(40_000), true);
  deleteLeader(-1000);
  assert.equal(await after(30_000), false);
});

test('a hold that no pod needs does not delay a deletion', async (t) => {
  const { after, held } = setUp(t);
  held.metadata.deletionTimestamp = '2030-01-01T00:00:00Z';
  assert.equal(await after(0), false);
});

test('a replica that stops leaves no hold that no pod needs', async (t) => {
  const { after, held, removal } = setUp(t);
  await after(0);
  await removal.finish(0);
  assert.deepEqual(held.metadata.finalizers, []);
});

test('a hold that a lagging replica puts back on comes off again', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { after, held } = setUp(t);
  await after(0);
  assert.equal(await after(30_000), false);
  held.metadata.finalizers = [HOLD];
  t.mock.timers.tick(10_000);
  await nextTurn();
  assert.deepEqual(held.metadata.finalizers, []);
});
