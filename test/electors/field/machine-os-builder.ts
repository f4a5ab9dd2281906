/** One replica with OpenShift's timings, which works on for 10 s after SIGTERM. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { labTest, OPENSHIFT_TIMINGS, type ElectorOptions, type Json, type Scene } from '../../lab/index.ts';
import { stop } from '../pair.ts';
import {
  assertReleasedAfterExit,
  exitReport,
  LockTimeline,
  logged,
  measure,
  nextPoll,
  SLACK,
} from '../timeline.ts';

const [LEASE_DURATION, , RETRY_PERIOD] = OPENSHIFT_TIMINGS;

/** Ends the only replica by a delete or a rollout, and waits for its replacement to lead. */
async function replace(
  scene: Scene,
  t: TestContext,
  { rollout, ...options }: ElectorOptions & { rollout?: true },
) {
  const { deploy, history } = scene;
  const builder = await deploy({
    name: 'builder',
    replicas: 1,
    timings: OPENSHIFT_TIMINGS,
    drain: 10,
    ...options,
  });
  const { leader } = await builder.settled();
  const lock = new LockTimeline(history);
  // A renewal takes long enough for the other cases' pods to have started, and to leave the hook its CPU.
  await lock.renewed(1);

  const asked = { at: Date.now() };
  await (rollout ? builder.restart() : stop(leader));
  const takeover = await lock.takenOver();
  measure(t, `${rollout ? 'rollout' : 'delete'} to new holder`, [asked, takeover]);
  const replacement = await builder.successor(leader);
  const report = await exitReport(history, leader);
  await history.assertOneWriter();
  return { lock, report, takeover, started: await logged(history, replacement, 'started') };
}

// A second try would come a whole retry period after the first.
const FIRST_TRY = { atMost: RETRY_PERIOD - 1 };

export function machineOsBuilder(): void {
  labTest('without: the replacement waits for the expiry', async (scene, t) => {
    const { lock, takeover } = await replace(scene, t, {});
    assert.equal(lock.release(), undefined);
    measure(t, 'last renewal to new holder', [lock.lastRenewal(), takeover], {
      atLeast: LEASE_DURATION - SLACK,
    });
  });

  labTest('pre-stop: the replacement leads at its first try', async (scene, t) => {
    const { started, takeover } = await replace(scene, t, { mode: 'pre-stop' });
    assert.equal(scene.history.releases()[0]?.by, 'lease-handoff-shim');
    measure(t, "replacement's start to new holder", [started, takeover], FIRST_TRY);
  });

  labTest('after-exit: a replacement that started early leads at its next poll', async (scene, t) => {
    const { lock, report, takeover } = await replace(scene, t, { mode: 'after-exit' });
    const release = await assertReleasedAfterExit(t, report, lock);
    measure(t, 'release to new holder', [release, takeover], { atMost: nextPoll(OPENSHIFT_TIMINGS) + SLACK });
  });

  const startsAfterExit = {
    'a Recreate rollout': {
      rollout: true,
      patch: (_: Json, workload: Json) => (workload.spec.strategy = { type: 'Recreate' }),
    },
    'a StatefulSet': { kind: 'StatefulSet' },
  } as const;
  for (const [name, options] of Object.entries(startsAfterExit)) {
    labTest(`after-exit: in ${name} the replacement leads at its first try`, async (scene, t) => {
      const { lock, report, started, takeover } = await replace(scene, t, { mode: 'after-exit', ...options });
      await assertReleasedAfterExit(t, report, lock);
      measure(t, "replacement's start to new holder", [started, takeover], FIRST_TRY);
    });
  }
}
