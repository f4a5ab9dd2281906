import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  assertReleasedBeforeSigterm,
  callPod,
  deletePod,
  deployUnawareLeader,
  evictPod,
  FENCE_POLICY,
  holderOf,
  EXPIRING_LEASE,
  labTest,
  marksOn,
  signalContainer,
  until,
} from '../lab/index.ts';

describe('the pre-stop handoff', { concurrency: 4 }, () => {
  const endings = {
    deleted: (leader) => deletePod(leader),
    evicted: (leader) => evictPod(leader),
    'rolled out': (_, web) => web.restart(),
  };
  for (const [ending, end] of Object.entries(endings)) {
    labTest(`a leader that is ${ending} hands over before SIGTERM`, async ({ deploy, history }) => {
      const web = await deploy({ mode: 'pre-stop', replicas: ending === 'rolled out' ? 1 : 2 });
      const { leader } = await web.settled();
      await end(leader, web);

      await assertReleasedBeforeSigterm(history, leader);
      await web.successor(leader);
      await web.gone(leader);
      const [sigterm] = history.logged(leader, 'sigterm');
      const refusals = history.logged(leader, 'write-refused').filter(({ at }) => at >= sigterm.at);
      assert.match(refusals[0]?.fields.error, new RegExp(FENCE_POLICY), 'It did not try to write on');
      await history.assertOneWriter();
    });
  }

  labTest('the old leader cannot retake the free lock', async ({ deploy, history }) => {
    const web = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 5 });
    const { leader } = await web.settled();
    await deletePod(leader);

    const release = await assertReleasedBeforeSigterm(history, leader);
    await web.gone(leader);
    await history.catchUp('leases');
    const refused = new RegExp(`leases.coordination.k8s.io .* is forbidden: .*${FENCE_POLICY}`);
    assert.ok(
      history.logs(leader).some(({ text }) => refused.test(text)),
      'It never tried',
    );
    assert.equal(history.changes('leases', 'lock').at(-1).revision, release.revision);
  });

  labTest("the old leader's ReleaseOnCancel cannot blank its successor", async (scene) => {
    const { history } = scene;
    const { old, leader, next } = await deployUnawareLeader(scene, { flags: { 'release-on-cancel': true } });
    await deletePod(leader);

    await assertReleasedBeforeSigterm(history, leader);
    // A renewal between the old leader's read and its write would end that in a conflict, before the fence is asked.
    await signalContainer(await next.leader(), 'STOP');
    await old.gone(leader);
    await history.catchUp('leases');
    const refused = new RegExp(`Failed to release.*${FENCE_POLICY}`);
    assert.ok(
      history.logs(leader).some(({ text }) => refused.test(text)),
      'It never tried',
    );
    assert.equal(history.releases().length, 1);
    assert.match(holderOf(history.lease()), /^next_/);
    await history.assertOneWriter();
  });

  labTest('a standby that is deleted leaves the lock alone', async ({ deploy, history }) => {
    const web = await deploy({ mode: 'pre-stop' });
    const { leader, standbys } = await web.settled();
    await deletePod(standbys[0]);
    await web.gone(standbys[0]);

    assert.equal((await web.leader()).metadata.uid, leader.metadata.uid);
    assert.ok(standbys[0].spec.containers[0].lifecycle.preStop, 'It had no hook');
    assert.deepEqual(marksOn(history), []);
    assert.deepEqual(history.releases(), []);
    assert.equal(history.fenced(leader) ?? history.fenced(standbys[0]), undefined);
  });

  labTest('a liveness kill fences nobody, and the pod leads again', async ({ deploy, history }) => {
    const probe = { httpGet: { path: '/healthz', port: 8080 }, periodSeconds: 1, timeoutSeconds: 20 };
    const web = await deploy({
      mode: 'pre-stop',
      replicas: 1,
      drain: 2,
      timings: EXPIRING_LEASE,
      patch: ({ spec }) => {
        spec.containers[0].startupProbe = { ...probe, failureThreshold: 60 };
        spec.containers[0].livenessProbe = { ...probe, failureThreshold: 1 };
      },
    });
    const { leader } = await web.settled();
    await callPod(leader, '/fail');

    await until('the next run to write', () =>
      history.logged(leader, 'write-accepted').some(({ run }) => run === 1),
    );
    await history.catchUp('fences');
    await history.catchUp('leases');
    await history.assertOneWriter();
    assert.notDeepEqual(marksOn(history), [], 'The hook did not run');
    assert.equal(history.fenced(leader), undefined);
    assert.deepEqual(
      history.releases().map(({ by }) => by),
      ['lease-handoff'],
    );
  });
});
