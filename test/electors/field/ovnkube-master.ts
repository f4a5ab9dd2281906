/** A pod on the host network, whose holder is the node's name. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import {
  busyboxImage,
  labTest,
  NODE_NAME,
  OPENSHIFT_TIMINGS,
  signalContainer,
  until,
  type ElectorOptions,
  type Json,
  type Scene,
} from '../../lab/index.ts';
import { deployPair, stop } from '../pair.ts';
import { assertReleasedAfterExit, exitReport, LockTimeline, measure, nextPoll, SLACK } from '../timeline.ts';

const [LEASE_DURATION] = OPENSHIFT_TIMINGS;
const ENROLLED = { mode: 'after-exit', annotations: { locks: 'lock' } };

const MASTER: ElectorOptions = {
  timings: OPENSHIFT_TIMINGS,
  drain: 0,
  flags: { identity: '{hostname}', port: 0 },
  patch: (pod) => (pod.spec.hostNetwork = true),
};
/** The lab has one node, so this one only takes another's name. */
const ON_NODE_2: ElectorOptions = { patch: (pod) => (pod.spec.hostname = 'node-2') };

async function failOver(scene: Scene, t: TestContext, options: ElectorOptions) {
  const { leader, next } = await deployPair(scene, { ...MASTER, ...options }, ON_NODE_2);
  const lock = new LockTimeline(scene.history);
  await lock.renewed(1);
  assert.equal(lock.lastRenewal().holder, NODE_NAME);

  const deleted = await stop(leader);
  const takeover = await lock.takenOver();
  assert.equal(takeover.holder, 'node-2');
  measure(t, 'delete to new holder', [deleted, takeover]);
  await next.leader();
  await scene.history.assertOneWriter();
  return { lock, takeover, report: await exitReport(scene.history, leader) };
}

export function ovnkubeMaster(): void {
  labTest('without: the standby waits for the expiry', async (scene, t) => {
    const { lock, takeover } = await failOver(scene, t, {});
    assert.equal(lock.release(), undefined);
    measure(t, 'last renewal to new holder', [lock.lastRenewal(), takeover], {
      atLeast: LEASE_DURATION - SLACK,
    });
  });

  labTest('after-exit with locks: the standby leads at its next poll', async (scene, t) => {
    const { lock, report, takeover } = await failOver(scene, t, ENROLLED);
    const release = await assertReleasedAfterExit(t, report, lock);
    measure(t, 'release to new holder', [release, takeover], { atMost: nextPoll(OPENSHIFT_TIMINGS) + SLACK });
  });

  labTest(
    'nothing is released while a new pod on that node could be the holder',
    async ({ deploy, history }) => {
      const options = { ...MASTER, ...ENROLLED, kind: 'Pod' } as const;
      const { leader } = await (await deploy({ ...options, name: 'old' })).settled();
      // Two pods under one holder string would both lead, so the new one is held back until the old has gone.
      const command = ['/bin/sh', '-c', 'trap "exit 0" TERM; echo \'{"msg":"waiting"}\'; sleep 1000 & wait'];
      const gate = { name: 'gate', image: await busyboxImage(), command };
      const patch = (pod: Json): unknown =>
        Object.assign(pod.spec, { hostNetwork: true, serviceAccountName: 'old', initContainers: [gate] });
      const upgraded = await deploy({ ...options, name: 'upgraded', patch });
      const rival = await until('the new pod to wait', () =>
        upgraded
          .pods()
          .find(
            (pod) => pod.status.initContainerStatuses?.[0].state.running && history.logged(pod, 'waiting')[0],
          ),
      );

      await stop(leader);
      await until('the reason', () =>
        history.events('LockNotReleased').some(({ message }) => message.endsWith('[rival-pod]')),
      );
      await signalContainer(rival, 'TERM', { container: 'gate' });
      await upgraded.leader();
      await history.catchUp('leases');
      assert.deepEqual(
        [...new Set(new LockTimeline(history).states().map(({ holder }) => holder))],
        [NODE_NAME],
      );
      await history.assertOneWriter();
    },
  );
}
