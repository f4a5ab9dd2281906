/** An operator on client-go 0.26, whose `configmapsleases` lock is a ConfigMap and a Lease. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { appImage } from '../../apps/images.ts';
import { api, labTest, OPENSHIFT_TIMINGS, path, type Scene } from '../../lab/index.ts';
import { ANY_LOCK_RULES, deployPair, stop } from '../pair.ts';
import { assertReleasedAfterExit, exitReport, LockTimeline, measure, nextPoll, SLACK } from '../timeline.ts';

const [LEASE_DURATION] = OPENSHIFT_TIMINGS;

/** Returns once the leader has exited. */
async function stopLeader(scene: Scene, t: TestContext, mode?: string) {
  const { history } = scene;
  const image = await appImage('configmapsleases');
  const options = { mode, image, rules: ANY_LOCK_RULES, timings: OPENSHIFT_TIMINGS, drain: 2 };
  const { leader, next } = await deployPair(scene, options);
  const [configMap, lease] = [new LockTimeline(history, 'ConfigMap'), new LockTimeline(history, 'Lease')];
  await lease.renewed(1);
  const deleted = await stop(leader);

  const succeeded = async () => {
    const takeover = await lease.takenOver();
    measure(t, 'delete to new holder', [deleted, takeover]);
    await next.leader();
    await history.assertOneWriter();
    return takeover;
  };
  return { leader, configMap, lease, report: await exitReport(history, leader), succeeded };
}

export function multilock(): void {
  labTest('without: the standby waits for the expiry', async (scene, t) => {
    const { lease, succeeded } = await stopLeader(scene, t);
    const takeover = await succeeded();
    assert.equal(lease.release(), undefined);
    measure(t, 'last renewal to new holder', [lease.lastRenewal(), takeover], {
      atLeast: LEASE_DURATION - SLACK,
    });
  });

  labTest('without: clearing the Lease alone does not free the lock', async (scene, t) => {
    const { lease, succeeded } = await stopLeader(scene, t);
    await api.patch(path('leases', scene.namespace, 'lock'), {
      spec: { holderIdentity: '', leaseDurationSeconds: 1 },
    });
    const cleared = await lease.released();
    measure(t, 'clearing to new holder', [cleared, await succeeded()], { atLeast: LEASE_DURATION - SLACK });
  });

  for (const mode of ['after-exit', 'pre-stop']) {
    const title = `${mode}: both halves are cleared after the exit, and the standby leads at its next poll`;
    labTest(title, { namespace: `multilock-${mode}` }, async (scene, t) => {
      const { leader, configMap, lease, report, succeeded } = await stopLeader(scene, t, mode);
      await assertReleasedAfterExit(t, report, configMap);
      const release = await assertReleasedAfterExit(t, report, lease);
      const atMost = nextPoll(OPENSHIFT_TIMINGS) + SLACK;
      measure(t, 'release to new holder', [release, await succeeded()], { atMost });
      assert.equal(scene.history.fenced(leader), undefined);
    });
  }
}
