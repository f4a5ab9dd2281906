/** Endings as two replicas see them. The leader renews its Lease of 15 s for the last time as each story begins. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { editMetadata } from '../../../src/model/locks/edit.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { parseMetrics } from '../../lab/metrics.ts';
import { at, ended, running, stamp, UUID, waiting } from '../fixtures.ts';
import { labelled, world, writtenBy } from '../controller/world.ts';

const now = () => (Date.now() - at(0)) / 1000;
const holderOf = ({ metadata }) => `${metadata.name}_${UUID}`;

async function setUp(
  t,
  { mode = 'after-exit', locks = ['lock'], holder = holderOf, shape, ...options } = {},
) {
  const podNamed = (name, more) => labelled(mode, { name, ...shape, ...more });
  const [old, next] = [podNamed('web-old'), podNamed('web-next')];
  const w = await world(t, { pods: [old, next], replicas: 2, ...options });
  const write = async (by, names = locks) => {
    for (const name of names)
      await w.write(holder(by), { by, name, metadata: { managedFields: writtenBy('app') } });
  };
  await w.pass(6, () => write(old));

  let metadata = old.metadata;
  const show = (containers, status, type) => {
    w.put('pods', { ...podNamed('web-old', { containers, status }), metadata }, type);
    return w.step(0);
  };
  return {
    ...{ ...w, old, next, show, write },
    renew: () => write(old),
    writeAs: w.write,
    take: (names) => write(next, names),
    delete(grace = 30, ...state) {
      metadata = { ...metadata, deletionTimestamp: stamp(now() + grace), deletionGracePeriodSeconds: grace };
      return show(...state);
    },
    exit: () => show({ app: [ended(0, now())] }, { phase: 'Succeeded' }),
    vanish: () =>
      w.step(
        0,
        w.put(
          'pods',
          w.all('pods').find((p) => p.metadata.name === 'web-old'),
          'DELETED',
        ),
      ),
    release(manager, name = 'lock') {
      const { metadata, spec } = w.lease(name);
      const free = { ...spec, holderIdentity: '', leaseDurationSeconds: 1 };
      w.put('leases', { metadata: { ...metadata, managedFields: writtenBy(manager) }, spec: free });
      return w.step(0);
    },
    history: () => w.all('handoverhistories')[0],
    events: (reason) =>
      w.all('events').filter((e) => e.reason === reason && e.involvedObject.kind === 'Lease'),
    async metrics() {
      return parseMetrics((await Promise.all(w.registries.map((registry) => registry.metrics()))).join('\n'));
    },
  };
}

/** The figures of the one ending that there is. */
async function figures(w) {
  await w.step(2);
  const [{ cause, drainSeconds, freedBy, successor, leaderlessSeconds, savedSeconds }, ...more] =
    w.history().endings;
  assert.deepEqual(more, []);
  return [cause, drainSeconds, freedBy, successor, leaderlessSeconds, savedSeconds];
}

/** The pod exits after 1.5 s, and its successor has the lock `after` that. */
async function handOver(w, after = 2) {
  await w.delete();
  await w.step(1.5);
  await w.exit();
  await w.step(after);
  await w.take();
}

describe('an ending has its cause, drain, releaser, successor, time without a leader and saving', () => {
  test('after exit', async (t) => {
    const w = await setUp(t);
    await handOver(w);
    assert.deepEqual(await figures(w), ['deleted', 1.5, 'controller', 'web-next', 2, 11.5]);
  });

  test('with a replacement that takes longer than the expiry would have', async (t) => {
    const w = await setUp(t);
    await handOver(w, 20);
    assert.deepEqual(await figures(w), ['deleted', 1.5, 'controller', 'web-next', 20, 0]);
  });

  test('by the hook, with a drain that ends long after the successor leads', async (t) => {
    const w = await setUp(t, { mode: 'pre-stop' });
    await w.delete(300);
    await w.release('lease-handoff-shim');
    await w.step(1);
    await w.take();
    assert.deepEqual(await figures(w), ['deleted', undefined, 'hook', 'web-next', 1, 14]);
    await w.step(197);
    await w.exit();
    assert.deepEqual(await figures(w), ['deleted', 200, 'hook', 'web-next', 1, 14]);
    assert.deepEqual(w.history().totals, { handovers: 1, savedSeconds: 14 });
    assert.equal((await w.metrics()).sum('lease_handoff_workload_handovers_total'), 1);
  });

  test('by an offer, whose wait is no part of the drain', async (t) => {
    const w = await setUp(t, { mode: 'pre-stop' });
    await w.delete(120);
    await w.pass(20, w.renew);
    const held = w.lease();
    const offer = editMetadata(held, { labels: { 'lease-handoff.io/offered': w.old.metadata.uid } });
    w.put('leases', { ...offer, spec: { ...held.spec, holderIdentity: '' } });
    w.put('leases', { ...held, spec: { ...held.spec, holderIdentity: holderOf(w.next) } });
    await w.step(3);
    await w.exit();
    assert.deepEqual(await figures(w), ['deleted', 3, 'offer', 'web-next', 0, 15]);
  });

  test('by the app after a wait, which is all that was saved', async (t) => {
    const w = await setUp(t);
    await w.delete(120);
    await w.pass(20, w.renew);
    const held = w.lease();
    const offer = editMetadata(held, { labels: { 'lease-handoff.io/offered': w.old.metadata.uid } });
    w.put('leases', { ...offer, spec: { ...held.spec, holderIdentity: '' } });
    await w.release('app');
    await w.take();
    await w.step(1);
    await w.exit();
    assert.deepEqual(await figures(w), ['deleted', 1, 'app', 'web-next', 0, 20]);
  });

  test('by the app, even if the release is seen before the deletion', async (t) => {
    const w = await setUp(t);
    await w.release('app');
    await w.step(0.5);
    await handOver(w, 0.5);
    assert.deepEqual(await figures(w), ['deleted', 1.5, 'app', 'web-next', 2.5, 0]);
  });

  test('by expiry in observe mode, after the cache has forgotten the pod', async (t) => {
    const w = await setUp(t, { mode: 'observe' });
    await w.delete();
    await w.step(1);
    await w.exit();
    await w.vanish();
    await w.step(137);
    await w.take();
    assert.deepEqual(await figures(w), ['deleted', 1, 'expiry', 'web-next', 137, 0]);
  });

  test('by expiry under a pod that drains on without renewing', async (t) => {
    const w = await setUp(t);
    await w.delete();
    await w.step(16);
    await w.take();
    await w.step(4);
    await w.exit();
    assert.deepEqual(await figures(w), ['deleted', 20, 'expiry', 'web-next', 16, 0]);
  });

  test('after a crash', async (t) => {
    const w = await setUp(t);
    await w.step(1);
    await w.show({ app: [waiting, ended(0, now())] });
    await w.step(3);
    await w.take();
    assert.deepEqual(await figures(w), ['crashed', undefined, 'controller', 'web-next', 3, 11]);
  });

  test('with several locks, from the one that is taken last', async (t) => {
    const w = await setUp(t, { locks: ['a', 'b', 'c'] });
    await w.delete();
    await w.step(1);
    await w.exit();
    for (const name of ['a', 'c', 'b']) await w.step(2).then(() => w.take([name]));
    assert.deepEqual(await figures(w), ['deleted', 1, 'controller', 'web-next', 6, 8]);
    assert.deepEqual([w.history().endings[0].lock, w.history().totals.handovers], ['ns/b', 1]);
  });

  test('with no successor, which is no handover', async (t) => {
    const w = await setUp(t);
    await w.delete();
    await w.step(1);
    await w.exit();
    await w.step(320);
    assert.deepEqual(await figures(w), ['deleted', 1, 'controller', undefined, undefined, 0]);
    assert.deepEqual([w.history().totals.handovers, w.events('LockTakenOver')], [0, []]);
  });

  test('with a replacement that goes on under the same holder string', async (t) => {
    const shape = { owner: 'StatefulSet' };
    const w = await setUp(t, { mode: 'observe', shape, holder: ({ metadata }) => metadata.name });
    await w.delete();
    await w.step(1);
    await w.exit();
    await w.vanish();
    const [metadata, status] = [{ uid: 'uid-again' }, { startTime: stamp(now()) }];
    const containers = { app: [running(now())] };
    w.put('pods', labelled('observe', { ...shape, name: 'web-old', containers, metadata, status }));
    await w.step(5);
    await w.renew();
    assert.deepEqual(await figures(w), ['deleted', 1, 'expiry', 'web-old', 5, 0]);
  });

  test("whatever the node's and the API server's clocks say", async (t) => {
    const w = await setUp(t, { mode: 'observe' });
    await w.delete(3600);
    await w.step(4);
    await w.show({ app: [ended(0, now() + 600)] }, { phase: 'Succeeded' });
    await w.step(12);
    await w.take();
    assert.deepEqual(await figures(w), ['deleted', 4, 'expiry', 'web-next', 12, 0]);
  });
});

/** From `stop` until `resume` every call of the controller fails, and its watches skip what is written. */
async function setUpOutage(t, options) {
  let failure;
  const refuse = (_verb, resource) => {
    const status = failure?.(resource);
    if (status) throw new ApiError(status, 'down');
  };
  const w = await setUp(t, { refuse, ...options });
  return {
    ...w,
    stop() {
      failure = () => 500;
      w.breakWatches();
    },
    /** It takes 4 s, which is longer than any watch pauses. */
    resume(stillFailing) {
      failure = stillFailing;
      return w.step(4);
    },
  };
}

describe('every takeover is recorded, with the whole time without a leader', () => {
  const settled = (w) => w.step(11).then(() => figures(w));
  const writeAgain = (w, run = 1) =>
    w.writeAs(`web-old_${UUID.slice(0, -1)}${run}`, {
      by: w.old,
      metadata: { managedFields: writtenBy('app') },
    });

  test('from a pod that still runs, by expiry', async (t) => {
    const w = await setUp(t);
    await w.step(17);
    await w.take();
    assert.deepEqual(await settled(w), ['lapsed', undefined, 'expiry', 'web-next', 17, 0]);
    assert.equal(w.events('LockTakenOver').length, 1);
    assert.equal((await w.metrics()).sum('lease_handoff_leaderless_seconds_sum'), 17);
  });

  test('from a pod that hangs just after the exit of its sidecar', async (t) => {
    const w = await setUp(t, { shape: { containers: { app: [running(0)], side: [running(0)] } } });
    await w.step(8);
    await w.show({ app: [running(0)], side: [waiting, ended(now() - 2, now())] });
    await w.step(9);
    await w.take();
    assert.deepEqual((await settled(w)).slice(2), ['expiry', 'web-next', 17, 0]);
  });

  test('from a pod that gave the lock up, whose later deletion is no ending', async (t) => {
    const w = await setUp(t);
    await w.release('app');
    await w.step(1);
    await w.take();
    await w.pass(14, w.take);
    await w.delete();
    await w.step(1);
    await w.exit();
    assert.deepEqual(await settled(w), ['lapsed', undefined, 'app', 'web-next', 1, 0]);
  });

  test('from a pod on a lost node, which is deleted only once its lock has expired', async (t) => {
    const w = await setUp(t);
    await w.step(16);
    await w.delete();
    await w.release('lease-handoff');
    await w.step(3);
    await w.take();
    assert.deepEqual(await figures(w), ['lapsed', undefined, 'controller', 'web-next', 19, 0]);
  });

  test('from a pod that vanished, after the cache has forgotten it', async (t) => {
    const w = await setUp(t, { mode: 'observe' });
    await w.vanish();
    await w.step(100);
    await w.take();
    assert.deepEqual(await settled(w), ['lapsed', undefined, 'expiry', 'web-next', 100, 0]);
  });

  test('by a successor that comes long after the ending was recorded without one', async (t) => {
    const w = await setUp(t);
    await handOver(w, 900);
    assert.deepEqual(await figures(w), ['deleted', 1.5, 'controller', 'web-next', 900, 0]);
    assert.deepEqual([w.history().totals.handovers, w.events('LockTakenOver').length], [1, 1]);
  });

  test('by a restarted container whose exit the kubelet has lost', async (t) => {
    const w = await setUp(t, { mode: 'observe' });
    await w.step(5);
    await w.show({ app: [running(now())] });
    await w.step(16);
    await writeAgain(w);
    assert.deepEqual(await settled(w), ['crashed', undefined, 'expiry', 'web-old', 21, 0]);
  });

  test('by a container that resumes its own lock, which earns no Warning', async (t) => {
    const w = await setUp(t, { holder: ({ metadata }) => metadata.name });
    await w.step(1);
    await w.show({ app: [running(now()), ended(0, now())] });
    await w.step(3);
    await w.pass(20, w.renew);
    const told = w.events('LockNotReleased').map(({ type, message }) => `${type} ${/\[.*/.exec(message)}`);
    assert.deepEqual(told, ['Normal [next-run]', 'Normal [renewed-after-exit]']);
    assert.deepEqual(await figures(w), ['crashed', undefined, 'expiry', 'web-old', 5, 0]);
  });

  test('by each run of a container in a crash loop', async (t) => {
    const w = await setUp(t);
    let startedAt = 0;
    for (const run of [1, 2, 3]) {
      await w.step(1);
      const last = ended(startedAt, now());
      await w.show({ app: [waiting, last] });
      await w.step(run + 1);
      await w.show({ app: [running((startedAt = now())), last] });
      await writeAgain(w, run);
      await w.pass(2, () => writeAgain(w, run));
    }
    await w.pass(20, () => writeAgain(w, 3));
    assert.deepEqual(
      w.history().endings.map((e) => `${e.cause} ${e.leaderlessSeconds}`),
      ['crashed 4', 'crashed 3', 'crashed 2'],
    );
  });

  test('once, by two replicas of which only one saw the exit', async (t) => {
    const w = await setUp(t, { replicas: 1, mode: 'observe' });
    await w.step(1);
    await w.show({ app: [waiting, ended(0, now())] });
    await w.addReplica();
    await w.step(16);
    await w.take();
    assert.deepEqual(await settled(w), ['crashed', undefined, 'expiry', 'web-next', 16, 0]);
  });

  test('after an outage in which the leader exited, which is reported only afterwards', async (t) => {
    const w = await setUpOutage(t, { mode: 'observe' });
    const exit = ended(0, now() + 10);
    w.stop();
    await w.step(45);
    await w.resume();
    await w.step(5);
    await w.show({ app: [running(now()), exit] });
    await w.step(10);
    await writeAgain(w);
    assert.deepEqual(await figures(w), ['crashed', undefined, 'expiry', 'web-old', 64, 0]);
  });

  test('if it came before the watches were back, and the history cannot be written for minutes', async (t) => {
    const w = await setUpOutage(t);
    w.stop();
    await w.step(45);
    await w.take();
    await w.pass(10, w.take);
    // A server that starts refuses everything at first.
    const back = now();
    await w.resume((resource) => resource === 'handoverhistories' && (now() < back + 25 ? 403 : 500));
    await w.pass(200, w.take);
    assert.equal(w.history(), undefined);
    await w.resume();
    assert.deepEqual(await figures(w), ['lapsed', undefined, 'expiry', 'web-next', 45, 0]);
    assert.equal((await w.metrics()).sum('lease_handoff_leaderless_seconds_sum'), 45);
  });

  test('but not with the time for which only the controller was cut off', async (t) => {
    const w = await setUpOutage(t);
    w.stop();
    await w.pass(60, w.renew);
    await w.delete(30, { app: [ended(0, now())] }, { phase: 'Succeeded' });
    await w.step(17);
    await w.take();
    await w.pass(40, w.take);
    await w.resume();
    assert.deepEqual(await settled(w), ['deleted', undefined, 'expiry', 'web-next', 17, 0]);
  });
});

describe('nothing is recorded', () => {
  const assertNothing = async (w) => {
    await w.step(30);
    assert.deepEqual([w.history(), w.events('LockTakenOver')], [undefined, []]);
  };

  test('or written while all is idle', async (t) => {
    const w = await setUp(t);
    await handOver(w);
    await w.step(2);
    w.calls.length = 0;
    await w.pass(1300, w.take);
    assert.deepEqual(
      new Set(w.calls.filter((c) => c.endsWith('histories'))),
      new Set(['list handoverhistories']),
    );
  });

  test('for a leader that renews on while the watches are broken', async (t) => {
    const w = await setUpOutage(t);
    w.stop();
    await w.pass(60, w.renew);
    await w.resume();
    await w.pass(10, w.renew);
    await assertNothing(w);
  });

  test('for a leader that pauses for longer than its lease, and goes on', async (t) => {
    const w = await setUp(t);
    await w.step(30);
    await w.pass(10, w.renew);
    await assertNothing(w);
  });
});

test('a replica that starts during the drain does not take the exit for a crash', async (t) => {
  const w = await setUp(t, { replicas: 1 });
  await w.delete();
  await w.step(1);
  await w.addReplica();
  await w.step(1);
  await w.exit();
  await w.take();
  assert.deepEqual(await figures(w), ['deleted', 2, 'controller', 'web-next', 0, 13]);
});

test('two replicas tell of a handover once, with the successor and both times', async (t) => {
  const w = await setUp(t);
  const labels = { workload_namespace: 'ns', workload_kind: 'ReplicaSet', workload: 'web', lock: 'ns/lock' };
  const values = async (name) =>
    (await w.metrics()).samples
      .filter((s) => s.name === `lease_handoff_workload_${name}_total` && s.labels.workload === 'web')
      .map((s) => (assert.deepEqual(s.labels, labels), s.value))
      .sort();
  assert.deepEqual(await values('handovers'), [0, 0]);

  await handOver(w);
  await w.step(2);
  assert.deepEqual(
    w.events('LockTakenOver').map(({ message }) => message),
    [
      'ns/lock, held by pod ns/web-old: A successor leads ' +
        '(web-next, after 2 s without a leader; about 12 s saved against expiry) [taken-over]',
    ],
  );
  const logged = w.lines.filter(({ reason }) => reason === 'taken-over');
  assert.deepEqual(
    logged.map((line) => [line.successor, line.leaderlessSeconds, line.savedSeconds]),
    [['web-next', 2, 11.5]],
  );
  assert.deepEqual(await Promise.all(['handovers', 'leaderless_seconds', 'saved_seconds'].map(values)), [
    [0, 1],
    [0, 2],
    [0, 11.5],
  ]);
});

test('an observe Event does not say that anything was released', async (t) => {
  const w = await setUp(t, { mode: 'observe' });
  await handOver(w);
  const [{ message }] = w.events('LockWouldBeReleased');
  assert.match(message, /Left alone in observe mode.* \[exited]$/);
  assert.doesNotMatch(message, /released/i);
});

test('a Lease that nobody renews counts as expired, and not as one that lacks a stamp', async (t) => {
  const w = await setUp(t, { replicas: 1 });
  const stamps = async () =>
    (await w.metrics()).samples.flatMap((s) =>
      s.name.endsWith('watched_leases') && s.value ? s.labels.stamp : [],
    );
  w.put('leases', editMetadata(w.lease(), { annotations: { 'lease-handoff.io/holder': null } }));
  await w.vanish();
  assert.deepEqual(await stamps(), ['missing']);
  await w.step(16);
  assert.deepEqual(await stamps(), ['expired']);
});

for (const [lack, status] of Object.entries({ 'its CRD': 404, 'the right': 403 })) {
  test(`without ${lack}, a handover is still made and told, with one warning`, async (t) => {
    const refuse = (verb, resource) => {
      if (resource === 'handoverhistories' && (status === 403 || verb !== 'get'))
        throw new ApiError(status, 'no');
    };
    const w = await setUp(t, { replicas: 1, refuse });
    await handOver(w);
    await w.step(2);
    assert.deepEqual([w.events('LockReleased').length, w.events('LockTakenOver').length], [1, 1]);
    assert.equal((await w.metrics()).sum('lease_handoff_workload_saved_seconds_total'), 11.5);
    assert.equal(w.lines.filter(({ cause }) => cause).length, 1);
  });
}

test('an ending outlasts a short outage of the API server', async (t) => {
  let isDown = true;
  const refuse = (_verb, resource) => {
    if (isDown && resource === 'handoverhistories') throw new ApiError(500, 'down');
  };
  const w = await setUp(t, { refuse });
  await handOver(w);
  await w.step(30);
  isDown = false;
  await w.step(5);
  assert.deepEqual(await figures(w), ['deleted', 1.5, 'controller', 'web-next', 2, 11.5]);
});

describe('once a workload has no pods', () => {
  const minutes = async (t, w, count) => {
    for (let i = 0; i < count * 2; i++) await w.step(0, t.mock.timers.tick(30_000));
  };
  async function emptied(t, options) {
    const w = await setUp(t, options);
    await handOver(w);
    await w.step(2);
    await w.vanish();
    await minutes(t, w, 80);
    assert.ok(w.history(), 'The history went while the workload had a pod');
    w.put('pods', w.next, 'DELETED');
    return w;
  }

  test('its series go after some minutes, and its history after an hour', async (t) => {
    const w = await emptied(t);
    await minutes(t, w, 7);
    assert.ok(!(await w.metrics()).samples.some(({ labels }) => labels.workload === 'web'));
    await minutes(t, w, 50);
    assert.ok(w.history());
    await minutes(t, w, 15);
    assert.equal(w.history(), undefined);
  });

  test('a Deployment keeps its history for as long as it exists', async (t) => {
    const metadata = {
      labels: { 'lease-handoff.io/election': 'after-exit', 'pod-template-hash': 'abc' },
      ownerReferences: [{ kind: 'ReplicaSet', name: 'web-abc', controller: true }],
    };
    const w = await emptied(t, { shape: { metadata } });
    const deployment = w.put('deployments', { metadata: { namespace: 'ns', name: 'web' } });
    await minutes(t, w, 120);
    assert.deepEqual(w.history().workload, { namespace: 'ns', kind: 'Deployment', name: 'web' });
    w.put('deployments', deployment, 'DELETED');
    await minutes(t, w, 11);
    assert.equal(w.history(), undefined);
  });
});

test('no history is made beyond the thousandth', async (t) => {
  const w = await setUp(t, { replicas: 1, refuse: () => {} });
  for (let i = 0; i < 1000; i++) w.put('handoverhistories', { metadata: { name: `other-${i}` } });
  await w.pass(600, w.renew);
  await handOver(w);
  await w.step(2);
  assert.deepEqual([w.all('handoverhistories').length, w.events('LockTakenOver').length], [1000, 1]);
});
