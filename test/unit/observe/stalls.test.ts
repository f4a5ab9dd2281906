/** When it is said that nobody leads. The leader renews its Lease of 15 s for the last time as each story begins. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { exited, labelled, world, writtenBy } from '../controller/world.ts';
import { at, DELETING, ended, UUID, waiting } from '../fixtures.ts';

const now = () => (Date.now() - at(0)) / 1000;
const PENDING = { containers: { app: [] }, status: { phase: 'Pending' } };
const GAUGE = 'lease_handoff_workload_leaderless_locks';

async function setUp(t, { mode = 'after-exit', locks = ['lock'], duration = 15 } = {}) {
  const podNamed = (name, more = {}) => {
    const labels = { 'lease-handoff.io/election': mode, 'pod-template-hash': 'abc' };
    const ownerReferences = [{ kind: 'ReplicaSet', name: 'web-abc', controller: true }];
    return labelled(mode, { name, ...more, metadata: { labels, ownerReferences, ...more.metadata } });
  };
  let isDown = false;
  const refuse = () => {
    if (isDown) throw new ApiError(500, 'down');
  };
  const old = podNamed('web-old');
  const w = await world(t, { pods: [old], replicas: 2, refuse });
  const lead = async (name, names = locks) => {
    const more = { metadata: { managedFields: writtenBy('app') }, spec: { leaseDurationSeconds: duration } };
    for (const lock of names) await w.write(`${name}_${UUID}`, { by: podNamed(name), name: lock, ...more });
  };
  const scale = (replicas) =>
    w.put('deployments', { metadata: { namespace: 'ns', name: 'web' }, spec: { replicas } });
  scale(1);
  await w.pass(6, () => lead('web-old'));
  return {
    ...{ ...w, lead, scale },
    show: (name, more) => w.step(0, w.put('pods', podNamed(name, more))),
    async remove() {
      const last = exited(podNamed('web-old', { metadata: DELETING }), now());
      await w.step(0, w.put('pods', last));
      await w.step(0, w.put('pods', last, 'DELETED'));
    },
    setDown(down) {
      isDown = down;
      if (down) w.breakWatches();
    },
    /** What each of the two replicas says, and the details in the Events on the lock. */
    async told() {
      const events = w.events('Lease').filter(({ reason }) => reason === 'HandoffStalled');
      const details = events.map(({ message }) => /\((.*)\) \[stalled]$/.exec(message)[1]);
      return [(await w.metric(GAUGE, { workload: 'web' })) / 2, ...details];
    },
  };
}

/** Nothing is said before this many seconds from now, and it is said within 10 s after. */
async function assertToldAfter(w, seconds, detail) {
  await w.pass(seconds - 2);
  assert.deepEqual(await w.told(), [0]);
  await w.pass(12);
  assert.deepEqual(await w.told(), [1, detail]);
}

async function assertSilent(w, each = undefined) {
  await w.pass(300, each);
  assert.deepEqual(await w.told(), [0]);
}

describe('it is said that nobody leads', () => {
  for (const mode of ['after-exit', 'observe'])
    test(`for a running pod in ${mode} that has stopped renewing, until it renews again`, async (t) => {
      const w = await setUp(t, { mode });
      await assertToldAfter(w, 90, 'web-old is Running');
      await w.pass(1800);
      assert.deepEqual(await w.told(), [1, 'web-old is Running']);
      assert.equal(await w.metric('lease_handoff_handoffs_total', { outcome: 'stalled' }), 1);
      for (const kind of ['Pod', 'Deployment']) assert.equal(w.events(kind).at(-1).reason, 'HandoffStalled');
      await w.lead('web-old');
      assert.deepEqual(await w.told(), [0, 'web-old is Running']);
      await w.pass(100);
      assert.deepEqual(await w.told(), [1, 'web-old is Running', 'web-old is Running']);
    });

  test('for a crash loop', async (t) => {
    const w = await setUp(t);
    await w.step(1);
    await w.show('web-old', { containers: { app: [waiting, ended(0, now())] } });
    await assertToldAfter(w, 60, 'web-old is Running');
  });

  test('for a standby that leaves a freed lock alone, after its old duration if that is long', async (t) => {
    const w = await setUp(t, { duration: 138 });
    await w.show('web-next');
    await w.remove();
    await assertToldAfter(w, 138, 'web-next is Running');
  });

  test('for a replacement that stays Pending, until the workload is scaled to zero', async (t) => {
    const w = await setUp(t);
    await w.remove();
    await w.show('web-next', PENDING);
    await assertToldAfter(w, 180, 'web-next is Pending');
    w.scale(0);
    await w.show('web-next', { ...PENDING, metadata: DELETING });
    await w.pass(300);
    assert.deepEqual(await w.told(), [0, 'web-next is Pending']);
  });

  test('for a Deployment whose pods are refused, until it is deleted', async (t) => {
    const w = await setUp(t);
    await w.remove();
    await w.pass(6);
    await assertToldAfter(w, 180, 'it has no pod');
    w.put('deployments', w.scale(1), 'DELETED');
    await w.pass(40);
    assert.deepEqual(await w.told(), [0, 'it has no pod']);
  });

  test('for an evicted pod that is stuck on a lost node', async (t) => {
    const w = await setUp(t, { mode: 'observe' });
    const conditions = [{ type: 'DisruptionTarget', status: 'True' }];
    await w.show('web-old', { metadata: DELETING, status: { conditions } });
    await assertToldAfter(w, 194, 'web-old is Running');
  });

  test("for one of a pod's locks, while it renews the other", async (t) => {
    const w = await setUp(t, { locks: ['a', 'b'] });
    await w.remove();
    await w.show('web-next');
    await w.pass(70, () => w.lead('web-next', ['a']));
    assert.deepEqual(await w.told(), [1, 'web-next is Running']);
  });

  test('by a replica that starts only after the holder has gone', async (t) => {
    const w = await setUp(t);
    await w.show('web-next', PENDING);
    await w.remove();
    await w.pass(330);
    await w.addReplica();
    await w.pass(200);
    assert.equal(await w.metric(GAUGE, { workload: 'web' }), 3);
  });

  test('after an outage, only once the pod has had its time again', async (t) => {
    const w = await setUp(t);
    w.setDown(true);
    await assertSilent(w);
    w.setDown(false);
    await w.pass(74);
    assert.deepEqual(await w.told(), [0]);
    await w.pass(20);
    assert.deepEqual(await w.told(), [1, 'web-old is Running']);
  });
});

describe('nothing is said', () => {
  test('for a workload that is scaled to zero, which is read once, or when it is scaled up', async (t) => {
    const w = await setUp(t);
    w.scale(0);
    await w.remove();
    w.calls.length = 0;
    await assertSilent(w);
    assert.equal(w.calls.filter((call) => call === 'get deployments').length, 2);
    w.scale(1);
    await w.show('web-next', PENDING);
    await w.pass(120);
    assert.deepEqual(await w.told(), [0]);
  });

  test('for a workload that is deleted', async (t) => {
    const w = await setUp(t);
    w.put('deployments', w.scale(1), 'DELETED');
    await w.remove();
    await assertSilent(w);
  });

  test('in a slow rollout whose new pod must wait out a long lease', async (t) => {
    const w = await setUp(t, { mode: 'observe', duration: 137 });
    await w.remove();
    await w.show('web-next', PENDING);
    await w.pass(170);
    await w.show('web-next');
    await w.pass(180);
    await assertSilent(w, () => w.lead('web-next'));
  });

  test('for a lock that was renamed', async (t) => {
    const w = await setUp(t);
    await w.show('web-next');
    await w.show('web-standby');
    await w.remove();
    await assertSilent(w, () => w.lead('web-next', ['renamed']));
  });

  test('for a lock that a pod with no label has taken and left', async (t) => {
    const w = await setUp(t);
    await w.write('stranger');
    await assertSilent(w);
  });

  test('for a leader that renews while the controller is cut off', async (t) => {
    const w = await setUp(t);
    w.setDown(true);
    await assertSilent(w, () => w.lead('web-old'));
    w.setDown(false);
    await assertSilent(w, () => w.lead('web-old'));
  });
});
