/** What is reported and measured between a release and the lock's next holder. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { exited, labelled, world, writtenBy } from '../controller/world.ts';
import { SHIM_MANAGER } from '../../../src/model/names.ts';
import { DELETING, UUID } from '../fixtures.ts';

const holderOf = ({ metadata }) => `${metadata.name}_${UUID}`;
const reasons = (w) => w.events('Lease').map(({ reason }) => reason);

async function leading(t, { mode = 'after-exit', alone = false, ...options } = {}) {
  const [old, next] = [labelled(mode), labelled(mode, { name: 'web-def34' })];
  const w = await world(t, { pods: alone ? [old] : [old, next], ...options });
  await w.write(holderOf(old), { by: old });
  await w.step(2);
  // Endings are collected once a second.
  const takeOver = () => w.write(holderOf(next), { by: next }).then(() => w.step(2));
  const deleting = { ...old, metadata: { ...old.metadata, ...DELETING, deletionGracePeriodSeconds: 30 } };
  return { ...w, old, next, takeOver, delete: () => w.step(0, w.put('pods', deleting)) };
}

async function freed(t, options) {
  const w = await leading(t, options);
  w.put('pods', exited(w.old, 22));
  await w.step(0);
  return w;
}

test('two replicas measure the time without a leader once', async (t) => {
  const w = await freed(t, { replicas: 2 });
  await w.step(3);
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_count'), 0);
  await w.takeOver();
  await w.takeOver();
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_count'), 1);
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_sum'), 3);
  assert.equal(await w.metric('lease_handoff_gap_seconds_sum', { via: 'release' }), 3);
  assert.equal(await w.metric('lease_handoff_workload_leaderless_seconds_total'), 3);
  assert.equal(w.all('handoverhistories')[0].endings[0].leaderlessSeconds, 3);
});

test("both replicas see a shim's release, and one of them reports and measures it", async (t) => {
  const w = await leading(t, { replicas: 2 });
  await w.delete();
  const { metadata, spec } = w.lease();
  const managedFields = writtenBy(SHIM_MANAGER);
  w.put('leases', { metadata: { ...metadata, managedFields }, spec: { ...spec, holderIdentity: '' } });
  await w.step(1);
  await w.takeOver();
  assert.equal(await w.metric('lease_handoff_handoffs_total', { outcome: 'released', reason: 'fenced' }), 1);
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_count'), 1);
});

test("an app's own release is not reported as ours, and is no gap of ours", async (t) => {
  const w = await leading(t);
  await w.delete();
  await w.write('', { by: w.old, metadata: { managedFields: writtenBy('app') } });
  await w.step(31);
  assert.deepEqual(reasons(w), []);
  await w.takeOver();
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_sum'), 31);
  assert.equal(await w.metric('lease_handoff_gap_seconds_count'), 0);
});

test('a workload with no other pod has not stalled, and a leader that comes much later is not measured', async (t) => {
  const w = await freed(t, { alone: true });
  await w.step(320);
  assert.deepEqual(reasons(w), ['LockReleased']);
  await w.takeOver();
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_count'), 0);
});

test('a deleted lock is neither measured nor stalled', async (t) => {
  const w = await freed(t);
  w.put('leases', w.lease(), 'DELETED');
  await w.step(61);
  assert.deepEqual(reasons(w), ['LockReleased']);
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_count'), 0);
});

test('observe mode measures what a release would have saved', async (t) => {
  const w = await freed(t, { mode: 'observe' });
  await w.step(65);
  assert.deepEqual(reasons(w), ['LockWouldBeReleased']);
  await w.takeOver();
  assert.equal(await w.metric('lease_handoff_leaderless_seconds_sum', { mode: 'observe' }), 65);
  assert.equal(await w.metric('lease_handoff_gap_seconds_count'), 0);
});
