/** When a lock that has run out is freed. The clock starts at 100, when the renewal of 99 is first seen. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ended, MIRROR, pod, running, statuses, waiting } from '../fixtures.ts';
import { deleted, held, LEADER, ours, withSpec } from './fixtures.ts';
import { replicaInTime, settle } from './replica.ts';

function leader({ mode = 'after-exit', annotations = {}, restarts = 0, containers, metadata, spec } = {}) {
  containers ??= { app: [running(0)] };
  const containerStatuses = statuses(containers).map((each) => ({
    ...each,
    restartCount: each.name === 'app' ? restarts : 0,
  }));
  return pod({
    containers,
    spec,
    status: { containerStatuses },
    metadata: { labels: ours({ election: mode }), annotations: ours(annotations), ...metadata },
  });
}

/** How many seconds pass until the machine frees the lock, after `ending` has come at 110, and why it does. */
async function outcome(t, first, ending, lease = held()) {
  const scene = replicaInTime(t, [first, lease]);
  await scene.look();
  await scene.pass(10);
  if (typeof ending === 'function') ending(scene);
  else scene.show(ending);
  await settle();
  let seconds = 10;
  const isFreed = () => scene.reports.some((report) => /^(released|would-release) /.test(report));
  for (; seconds < 65 && !isFreed(); seconds++) await scene.pass(1);
  return isFreed() ? `${scene.reports.at(-1)} after ${seconds} s` : 'kept';
}

function vanish({ cache, server }) {
  const { pod } = cache.pods.get(LEADER);
  server.objects.delete(pod.metadata.name);
  cache.pods.accept(pod, undefined, pod);
}

const lateCrash = { containers: { app: [waiting, ended(0, 100)] }, restarts: 1 };
const thirdRun = { containers: { app: [running(108), ended(103, 104)] }, restarts: 2 };
const lostRun = { containers: { app: [running(99.8)] }, restarts: 1 };
const beside = (name, { containers, restarts }) => ({
  containers: { ...containers, [name]: [running(0)] },
  restarts,
});

describe('an expired lock', () => {
  const AT_EXPIRY = 'released expired after 15 s';
  const cases = {
    'is freed after a report that an outage has delayed': [{}, lateCrash, AT_EXPIRY],
    "is freed if the holder's run has dropped out of the status": [{}, thirdRun, AT_EXPIRY],
    'or the kubelet has lost its end': [{}, lostRun, AT_EXPIRY],
    'also beside a well-known proxy': [{}, beside('kube-rbac-proxy', thirdRun), AT_EXPIRY],
    'but not beside an unknown container': [{}, beside('worker', thirdRun), 'kept'],
    'is kept if the container only started late': [{}, { ...lostRun, restarts: 0 }, 'kept'],
    'is kept if the run that renewed it still runs': [
      {},
      { containers: { app: [running(50), ended(0, 49)] }, restarts: 1 },
      'kept',
    ],
    'is kept if the status is older than the renewal': [
      {},
      { containers: { app: [waiting, ended(0, 5)] }, restarts: 1 },
      'kept',
    ],
    'is kept under a drain that does not renew': [{}, { metadata: deleted(600) }, 'kept'],
    'is kept with on-crash: keep': [{ annotations: { 'on-crash': 'keep' } }, thirdRun, 'kept'],
    'is only reported in observe': [{ mode: 'observe' }, thirdRun, 'would-release expired after 15 s'],
  };
  for (const [title, [asks, then, expected]] of Object.entries(cases)) {
    test(title, async (t) =>
      assert.equal(await outcome(t, leader(asks), leader({ ...asks, ...then })), expected),
    );
  }

  for (const [title, then] of Object.entries({ 'a crash': lateCrash, 'a restart': lostRun })) {
    test(`waits for resent writes if only the node was away, and reports ${title} late`, async (t) => {
      const report = (scene) => ((scene.server.inContactSince = -Infinity), scene.show(leader(then)));
      assert.match(await outcome(t, leader(), report), /^released \w+ after 24 s$/);
    });
  }

  for (const leaseDurationSeconds of [undefined, 1]) {
    test(`never expires with a duration of ${leaseDurationSeconds}`, async (t) => {
      const lease = withSpec(held(), { leaseDurationSeconds });
      assert.equal(await outcome(t, leader(), leader(thirdRun), lease), 'kept');
    });
  }

  test('is freed once the grace period of a pod that is gone has passed', async (t) => {
    const spec = { terminationGracePeriodSeconds: 20 };
    assert.equal(await outcome(t, leader({ spec }), vanish), 'released expired after 39 s');
  });

  test('is kept if the pod has only lost its label', async (t) => {
    const unlabel = (scene) => (vanish(scene), scene.store(pod()));
    assert.equal(await outcome(t, leader(), unlabel), 'kept');
  });

  test('is kept if a mirror pod is gone', async (t) => {
    const config = JSON.stringify({
      targets: [
        {
          namespace: 'ns',
          static: true,
          election: 'after-exit',
          locks: 'lock',
          selector: { matchLabels: { a: 'b' } },
        },
      ],
    });
    const mirror = pod({ owner: 'Node', metadata: { ...MIRROR, labels: { a: 'b' } } });
    const scene = replicaInTime(t, [mirror, held()], { config });
    await scene.look();
    vanish(scene);
    await scene.pass(50);
    assert.deepEqual([scene.acts, scene.reports], [[], ['not-released mirror-deleted']]);
  });

  test('starts anew at a renewal that the cache has missed', async (t) => {
    const renewed = held('8', { renewed: 109 });
    const unseen = (scene) => (scene.show(leader(thirdRun)), scene.store(renewed));
    assert.equal(await outcome(t, leader(), unseen), 'kept');
  });
});

describe('a crash beside a sidecar', () => {
  /** It renews at 101 and 103, and the app's container is reported dead at 104. */
  async function crash(t, sidecar, asks = {}, { renewsOn = false, crashes = 'app' } = {}) {
    const spec = { containers: [{ name: 'app' }, { name: 'side', ...sidecar }] };
    const state = (more) =>
      leader({ ...asks, spec, containers: { app: [running(0)], side: [running(0)], ...more } });
    const { show, pass, look, acts } = replicaInTime(t, [state(), held()]);
    await look();
    const renew = async (renewed) => (await pass(2), show(held(String(renewed), { renewed })));
    for (const renewed of [101, 103]) await renew(renewed);
    show(state({ [crashes]: [ended(0, 103.5)] }));
    if (renewsOn) for (const renewed of [105, 107, 109]) await renew(renewed);
    await pass(3);
    const early = acts.length;
    await pass(renewsOn ? 0 : 1);
    return early > 0 ? 'at once' : acts.length > 0 ? 'when overdue' : 'kept';
  }
  const PROXY = { image: 'mirror.example:5000/brancz/kube-rbac-proxy:v0.18.0' };
  const cases = {
    'a well-known image': [[PROXY], 'when overdue'],
    'which renews after all': [[PROXY, {}, { renewsOn: true }], 'kept'],
    'which is the one to crash': [[PROXY, {}, { crashes: 'side' }], 'kept'],
    'an unknown image': [[{ image: 'kube-rbac-proxy/worker' }], 'kept'],
    'with enabled, container names the only actor': [
      [{}, { mode: 'enabled', annotations: { container: 'app' } }],
      'when overdue',
    ],
    'but a name that the pod lacks does not': [
      [{}, { mode: 'enabled', annotations: { container: 'ap' } }],
      'kept',
    ],
    'nor does it in after-exit': [[{}, { annotations: { container: 'app' } }], 'kept'],
    'locks names it in any mode': [[{}, { annotations: { locks: 'lock@app' } }], 'at once'],
  };
  for (const [title, [given, expected]] of Object.entries(cases))
    test(title, async (t) => assert.equal(await crash(t, ...given), expected));
});
