/** Endings that no hook sees. The lock lasts 137 s, so only a release can move it within a test. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertReleasedAfterExit,
  callPod,
  deletePod,
  EXPIRING_LEASE,
  labTest,
  podPath,
  product,
  reported,
  reportOfExit,
  signalContainer,
  until,
} from '../lab/index.ts';

const flags = { 'write-every': '500ms' };

async function assertHandedOver({ history }, t, leader, code) {
  const release = await assertReleasedAfterExit(history, leader);
  t.diagnostic(`released ${release.lag} ms after the kubelet's report`);
  await until('the next leader to write', () => history.writes().at(-1).revision > release.revision);
  await reported(history, code);
  await history.assertOneWriter();
  assert.equal(history.fenced(leader), undefined);
}

const ENDINGS = {
  'a clean exit': (pod) => callPod(pod, '/exit?code=0'),
  'a crash': (pod) => callPod(pod, '/exit?code=1'),
  SIGKILL: (pod) => signalContainer(pod, 'KILL'),
  'a liveness kill': (pod) => callPod(pod, '/fail'),
};

function withLivenessProbe(pod) {
  const httpGet = { path: '/healthz', port: 8080 };
  pod.spec.containers[0].startupProbe = { httpGet, periodSeconds: 1, failureThreshold: 120 };
  pod.spec.containers[0].livenessProbe = {
    httpGet,
    periodSeconds: 1,
    timeoutSeconds: 20,
    failureThreshold: 1,
  };
}

describe('released after exit', { concurrency: 5 }, () => {
  for (const mode of ['after-exit', 'pre-stop']) {
    for (const [ending, end] of Object.entries(ENDINGS)) {
      labTest(`${ending}, ${mode}`, async (scene, t) => {
        const probed = ending === 'a liveness kill' && { patch: withLivenessProbe, timings: EXPIRING_LEASE };
        // One replica: its next run has a new holder string, so it too must wait for the release.
        const web = await scene.deploy({ mode, replicas: 1, drain: 1, flags, ...probed });
        const { leader } = await web.settled();
        await end(leader);
        await until('the release', () => scene.history.releases()[0]);
        await scene.history.catchUp('pods');
        if (probed && !reportOfExit(scene.history, leader)) await reported(scene.history, 'expired');
        else await assertHandedOver(scene, t, leader, 'crashed');
      });
    }
  }

  labTest('a deleted leader keeps its lock, and writes, for as long as it drains', async (scene, t) => {
    const { leader } = await (await scene.deploy({ mode: 'after-exit', drain: 3, flags })).settled();
    assert.equal(leader.spec.initContainers, undefined);
    await deletePod(leader);
    await assertHandedOver(scene, t, leader, 'exited');
    const [sigterm] = scene.history.logged(leader, 'sigterm');
    assert.ok(scene.history.logged(leader, 'write-accepted').some(({ at }) => at > sigterm.at));
  });

  labTest('a leader that outlasts its grace period', async (scene, t) => {
    const web = await scene.deploy({ mode: 'after-exit', replicas: 1, drain: 600, flags });
    const { leader } = await web.settled();
    await deletePod(leader, { gracePeriodSeconds: 3 });
    await assertHandedOver(scene, t, leader, 'exited');
    assert.deepEqual(scene.history.logged(leader, 'exit'), []);
  });

  labTest('a pre-stop pod that has no hook', async (scene, t) => {
    const web = await scene.deploy({ replicas: 1, drain: 1, flags });
    const { leader } = await web.settled();
    await api.patch(podPath(leader), { metadata: { labels: { 'lease-handoff.io/election': 'pre-stop' } } });
    const { spec } = await web.recorded(leader);
    assert.deepEqual([spec.release, spec.reason], ['after-exit', 'not-injected']);
    await until('the metric', async () =>
      (await product.metrics()).sum('lease_handoff_pods_missed_injection'),
    );
    await deletePod(leader);
    await assertHandedOver(scene, t, leader, 'exited');
  });

  labTest('a standby that took the lock while terminating', async (scene, t) => {
    const first = await scene.deploy({ name: 'first', kind: 'Pod', mode: 'after-exit', drain: 0, flags });
    const { leader } = await first.settled();
    const lingers = { ...flags, 'standby-drains': true };
    const late = await scene.deploy({
      name: 'late',
      kind: 'Pod',
      mode: 'pre-stop',
      drain: 600,
      flags: lingers,
    });
    const [standby] = await late.ready();
    await until('the standby to start', () => scene.history.logged(standby, 'started').length);
    await deletePod(standby, { gracePeriodSeconds: 300 });
    await until('SIGTERM in the standby', () => scene.history.logged(standby, 'sigterm').length);
    await deletePod(leader);
    await until('the standby to lead', () => scene.history.writes().at(-1).pod === 'late');

    await scene.deploy({ name: 'next', kind: 'Pod', drain: 0, flags });
    await late.established();
    await signalContainer(standby, 'KILL');
    await assertHandedOver(scene, t, standby, 'exited');
  });
});
