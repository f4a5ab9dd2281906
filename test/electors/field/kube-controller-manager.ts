/** The real program, release 1.23, as a static pod that locks a ConfigMap. It runs no controller. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { appImage } from '../../apps/images.ts';
import { labTest, NODE_NAME, signalContainer, sleep, until, type Json, type Scene } from '../../lab/index.ts';
import { ANY_LOCK_RULES, stop } from '../pair.ts';
import { LockTimeline, measure, SLACK } from '../timeline.ts';

const NAME = 'kube-controller-manager';
const LEASE_DURATION = 60;

/** A static leader on this node, and a standby under another node's name. */
async function deployControlPlane({ deploy, history, namespace }: Scene) {
  const common = {
    image: await appImage(NAME),
    rules: [...ANY_LOCK_RULES, { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] }],
    args: [
      '--controllers=-tokencleaner', // Without `*`, that leaves none.
      '--secure-port=0',
      '--leader-elect-resource-lock=configmaps',
      `--leader-elect-resource-namespace=${namespace}`,
      `--leader-elect-lease-duration=${LEASE_DURATION}s`,
      '--leader-elect-renew-deadline=50s',
    ],
  };
  const lock = new LockTimeline(history, 'ConfigMap', NAME);
  const first = await deploy({
    ...common,
    name: NAME,
    kind: 'static',
    patch: (pod) => (pod.spec.hostNetwork = true),
  });
  const [mirror] = await first.ready();
  await lock.renewed(1);
  assert.match(lock.lastRenewal().holder, new RegExp(`^${NODE_NAME}_[0-9a-f-]{36}$`));

  const second = await deploy({
    ...common,
    name: 'standby',
    kind: 'Pod',
    patch: (pod) => (pod.spec.hostname = 'node-2'),
  });
  const [standby] = await second.ready();
  await until('the standby to compete', () =>
    history.logs(standby).some(({ text }) => text.includes('attempting to acquire leader lease')),
  );
  await lock.renewed(2);
  return { first, mirror, lock };
}

/** This program writes nothing for the check for two writers to see, so its process must be dead instead. */
const assertDead = (mirror: Json): Promise<void> =>
  assert.rejects(signalContainer(mirror, 'CONT'), /no running container|No such process/);

async function removeManifest(scene: Scene, t: TestContext, enrolled: boolean) {
  const { first, mirror, lock } = await deployControlPlane(scene);
  if (enrolled) await first.recorded(mirror);
  const removed = { at: Date.now() };
  await first.remove();
  if (enrolled) {
    measure(t, 'removal to release', [removed, await lock.released()]);
    await assertDead(mirror);
    // The mirror may or may not show the termination before it goes, and the reason says which.
    t.diagnostic((await until('the Event', () => scene.history.events('LockReleased')[0])).message);
  }
  const takeover = await lock.takenOver();
  assert.match(takeover.holder, /^node-2_/);
  return { lock, removed, takeover };
}

export function controllerManager(): void {
  labTest('without: the standby waits for the expiry', async (scene, t) => {
    const { lock, removed, takeover } = await removeManifest(scene, t, false);
    assert.equal(lock.release(), undefined);
    measure(t, 'removal to new holder', [removed, takeover], { atLeast: LEASE_DURATION - SLACK });
  });

  labTest(
    'with a target: the standby leads soon after the removal',
    { namespace: 'manifest-removed' },
    async (scene, t) => {
      const { removed, takeover } = await removeManifest(scene, t, true);
      measure(t, 'removal to new holder', [removed, takeover], { atMost: 10 + SLACK });
    },
  );

  labTest(
    'deleting the mirror pod by hand releases nothing',
    { namespace: 'mirror-deleted' },
    async (scene) => {
      const { first, mirror, lock } = await deployControlPlane(scene);
      await first.recorded(mirror);
      // Paused, so that it is not its renewals that keep the lock from being released.
      await signalContainer(mirror, 'STOP');
      await stop(mirror);
      await first.gone(mirror);
      await sleep(10_000); // A release would come after 3 s.
      await signalContainer(mirror, 'CONT');
      await lock.renewed(2);
      assert.equal(new Set(lock.states().map(({ holder }) => holder)).size, 1);
    },
  );
}
