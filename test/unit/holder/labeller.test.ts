import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Holders } from '../../../src/holder/holders.ts';
import { isWatched } from '../../../src/model/locks/stamp.ts';
import { ended, pod, running, stamp, UUID } from '../fixtures.ts';
import { labelled, world } from '../controller/world.ts';

const WEB = labelled('after-exit');
const NAMED = `web-abc12_${UUID}`;
const naming = (locks) =>
  labelled('after-exit', { metadata: { annotations: { 'lease-handoff.io/locks': locks } } });
const patches = ({ calls }) => calls.filter((call) => call === 'patch leases').length;

describe('the label', () => {
  /** By default the labelled pod WEB, and a Lease beside it whose holder names no pod. */
  async function isLabelled(t, { holder = UUID, lease = {}, alsoHolds, ...setUp }) {
    const w = await world(t, { pods: [WEB], ...setUp });
    if (alsoHolds) await w.write(alsoHolds, { name: 'first' });
    await w.pass(6, () => w.write(holder, lease));
    return isWatched(w.lease(lease.name, lease.namespace));
  }
  const twoContainers = labelled('after-exit', { containers: { a: [running(0)], b: [running(0)] } });
  const finished = labelled('after-exit', {
    containers: { app: [ended(0, 5)] },
    status: { phase: 'Failed' },
  });
  const elsewhere = { namespace: 'other' };

  for (const [title, given] of Object.entries({
    'whose holder names the pod': { holder: NAMED },
    'whose holder names the pod, in another namespace': { holder: NAMED, lease: elsewhere },
    'that `locks` names': { pods: [naming('other/lo*')], lease: elsewhere },
    'whose holder names no pod': {},
    'of a pre-stop pod': { pods: [labelled('pre-stop')] },
    "that may be a second container's": { pods: [twoContainers], alsoHolds: NAMED },
    'of 5 s': { lease: { spec: { leaseDurationSeconds: 5 } } },
  })) {
    test(`goes on a Lease ${title}`, async (t) => assert.equal(await isLabelled(t, given), true));
  }

  for (const [title, given] of Object.entries({
    'of an observed pod': { pods: [labelled('observe')], holder: NAMED },
    'of a pod with no label': { pods: [pod()], holder: NAMED },
    'beside a pod that has finished': { pods: [finished] },
    'of under 5 s': { holder: NAMED, lease: { spec: { leaseDurationSeconds: 4 } } },
    'that is a heartbeat': { holder: NAMED, lease: { spec: { acquireTime: undefined } } },
    'of a coordinated election': { holder: NAMED, lease: { spec: { strategy: 'OldestEmulationVersion' } } },
    'of an API server': { lease: { metadata: { labels: { 'apiserver.kubernetes.io/identity': 'x' } } } },
    'that is free': { holder: '' },
    'that the pod may not write': { holder: NAMED, mayWrite: () => false },
    'that the pod may not write, and whose holder names no pod': { mayWrite: () => false },
    'that `locks` leaves out': { pods: [naming('another')], holder: NAMED },
    'elsewhere, whose holder names no pod': { lease: elsewhere },
    'that an unlabelled neighbour holds by name': {
      pods: [WEB, pod({ name: 'db-xyz12' })],
      holder: 'db-xyz12',
    },
    'beside a workload that has shown its own lock': { alsoHolds: NAMED },
    'without the webhook': { holder: NAMED, config: 'preStop: {enabled: false}' },
  })) {
    test(`never goes on a Lease ${title}`, async (t) => assert.equal(await isLabelled(t, given), false));
  }

  test('does not go on a Lease that nobody renews', async (t) => {
    const spec = {
      holderIdentity: UUID,
      leaseDurationSeconds: 15,
      acquireTime: stamp(0),
      renewTime: stamp(1),
    };
    const w = await world(t, {
      pods: [WEB],
      leases: [{ metadata: { namespace: 'ns', name: 'lock' }, spec }],
    });
    await w.pass(70);
    assert.equal(patches(w), 0);
  });

  test('stays while its pod leads, and goes with the stamp five minutes after the pod has left', async (t) => {
    const w = await world(t, { pods: [WEB] });
    const renew = () => w.write(UUID, { by: WEB });
    await w.pass(400, renew);
    assert.deepEqual([patches(w), w.leader(WEB).locks[0].knownBy], [1, 'stamp']);

    w.put('pods', WEB, 'DELETED');
    await w.pass(290, renew);
    assert.equal(isWatched(w.lease()), true);
    await w.pass(50, renew);
    assert.deepEqual([w.lease().metadata.labels, w.lease().metadata.annotations], [{}, {}]);
  });

  test('outlasts a rollout, in which the Lease is free for a while', async (t) => {
    const w = await world(t, { pods: [WEB] });
    for (let rollout = 0; rollout < 2; rollout++) {
      await w.pass(60, () => w.write(NAMED, { by: WEB }));
      await w.write('');
      await w.pass(200);
    }
    assert.deepEqual([patches(w), isWatched(w.lease())], [1, true]);
  });

  test('does not come back once the stamp has shown an unlabelled pod, until that pod is labelled', async (t) => {
    const stranger = { name: 'db-xyz12', owner: 'DaemonSet' };
    const w = await world(t, { pods: [WEB, pod(stranger)] });
    const renew = () => w.write(UUID, { by: pod(stranger) });
    await w.pass(800, renew);
    assert.deepEqual([patches(w), isWatched(w.lease())], [2, false]);

    w.put('pods', labelled('after-exit', stranger));
    await w.pass(6, renew);
    assert.equal(w.leader(pod(stranger)).locks[0].knownBy, 'stamp');
  });

  test('is removed at once by an install without the webhook', async (t) => {
    const metadata = { namespace: 'ns', name: 'lock', labels: { 'lease-handoff.io/watched': 'true' } };
    const w = await world(t, { leases: [{ metadata, spec: {} }], config: 'preStop: {enabled: false}' });
    assert.equal(isWatched(w.lease()), false);
  });
});

describe("the work for a pod's locks", () => {
  /** How many elections the controller weighs, and which calls it makes, for one renewal of each. */
  async function costOf(t, count) {
    const w = await world(t, { pods: [WEB] });
    const renewAll = async () => {
      for (let i = 0; i < count; i++) await w.write(NAMED, { by: WEB, name: `lock-${i}` });
    };
    await w.pass(6, renewAll);
    assert.equal(w.leader(WEB).locks.filter(({ knownBy }) => knownBy === 'stamp').length, count);
    const [presume, judge] = ['presume', 'judge'].map((method) => t.mock.method(Holders.prototype, method));
    w.calls.length = 0;
    await w.pass(2, renewAll);
    return { elections: presume.mock.callCount() + count * judge.mock.callCount(), calls: w.calls };
  }

  for (const count of [4, 64]) {
    test(`is no look at any of ${count} when they are renewed, and no call`, async (t) => {
      assert.deepEqual(await costOf(t, count), { elections: 0, calls: [] });
    });
  }
});
