/** Each way to remove the fence and the gate, under a fenced drain and an offer. The plainest is in test/disruptive. */
import assert from 'node:assert/strict';
import { afterEach } from 'node:test';
import {
  api,
  buildRelease,
  deletePod,
  endOf,
  hasCommit,
  helm,
  holderOf,
  type Json,
  kubectl,
  labTest,
  path,
  PRODUCT,
  product,
  refusedByGate,
  signalContainer,
  stampOf,
  until,
} from '../lab/index.ts';
import {
  assertNothingHeld,
  assertOnlyRemain,
  LEFT_BY_HELM,
  ourKeys,
  startHandovers,
} from '../lab/removal.ts';

/** The last release that sets no finalizers, and has no role for them. */
const EARLIER = '7ae6506';
const DEPLOYMENT = path('deployments', PRODUCT, PRODUCT);

const values = product.values();
const withoutPreStop = { ...values, preStop: { enabled: false } };
afterEach(() => product.install(values));

const inRelease = (verb: string[], ...more: string[]) =>
  helm([...verb, PRODUCT, '--namespace', PRODUCT, ...more]);
const rollBack = () => inRelease(['rollback'], '--force-conflicts');
const policies = () =>
  api.list(`${path('validatingadmissionpolicies')}?labelSelector=app.kubernetes.io/name`);

async function removeUnderHandovers(scene, t, remove: () => Promise<unknown>): Promise<string[]> {
  const handovers = await startHandovers(scene);
  await remove();
  await handovers.waiter.thaw();
  await handovers.assertGuarded();
  t.diagnostic(`gap: ${await handovers.end()} ms`);
  return handovers.namespaces;
}

async function assertFenceIsGone(namespaces: string[]): Promise<void> {
  await assertNothingHeld();
  assert.deepEqual(await policies(), []);
  assert.deepEqual((await api.get(path('fences', '', 'default'))).pods ?? {}, {});
  await until('the labels to be gone', async () => (await ourKeys(namespaces)).length === 0);
}

labTest('preStop.enabled=false', async (scene, t) => {
  const turnOff = () => product.install(withoutPreStop, { wait: false });
  await assertFenceIsGone(await removeUnderHandovers(scene, t, turnOff));
});

labTest('fence.enabled=false', async (scene, t) => {
  const turnOff = () => product.install({ ...values, fence: { enabled: false } }, { wait: false });
  await removeUnderHandovers(scene, t, turnOff);
  await assertNothingHeld();
  const names = (await policies()).map(({ metadata }) => metadata.name);
  assert.deepEqual(
    names.filter((name) => /fence|gate/.test(name)),
    [`${PRODUCT}-gate`],
  );
  assert.deepEqual((await api.get(path('fences', '', 'default'))).pods ?? {}, {});
});

labTest('helm rollback to a revision without preStop, with the old replicas killed', async (scene, t) => {
  await product.install(withoutPreStop);
  await product.install(values);
  const old = await product.pods();
  const namespaces = await removeUnderHandovers(scene, t, async () => {
    await rollBack();
    await Promise.all(old.map((pod) => deletePod(pod, { gracePeriodSeconds: 1 })));
  });
  await assertFenceIsGone(namespaces);
});

labTest(
  'helm rollback to a release without finalizers',
  { skip: !(await hasCommit(EARLIER)) && `this clone lacks commit ${EARLIER}` },
  async (scene, t) => {
    await product.install(values, { release: await buildRelease(EARLIER) });
    await product.install(values);
    await removeUnderHandovers(scene, t, async () => {
      const old = await product.pods();
      await rollBack();
      await until('the old replicas to be told to stop', async () => {
        const left = (await product.pods()).filter((pod) =>
          old.some((o) => o.metadata.uid === pod.metadata.uid),
        );
        return left.every(({ metadata }) => metadata.deletionTimestamp);
      });
    });
    await assertNothingHeld();
    assert.equal(await api.find(path('clusterroles', '', `${PRODUCT}-removal`)), undefined);
  },
);

// manifests/install.yaml needs cert-manager. This is the same chart with the lab's values, in the same order.
labTest('kubectl delete of the manifests with their Namespace', async (scene, t) => {
  const namespace = JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: PRODUCT } });
  const input = `---\n${namespace}\n${await inRelease(['get', 'manifest'])}`;
  let deleted: Promise<string> | undefined;
  const namespaces = await removeUnderHandovers(scene, t, () => {
    deleted = kubectl(['delete', '--ignore-not-found', '--filename', '-'], { input });
    return until('the policies to be deleted', async () =>
      (await policies()).every(({ metadata }) => metadata.deletionTimestamp),
    );
  });
  await deleted;
  await assertOnlyRemain([]);
  assert.deepEqual(await ourKeys(namespaces), []);
});

const REMOVALS = {
  // It runs Helm's uninstall, and waits until the objects are gone.
  Flux: () => inRelease(['uninstall'], '--wait'),
  // The chart has one sync wave. Argo CD knows no release, so Helm's record is dropped here only to tidy up.
  async 'Argo CD'() {
    const input = await inRelease(['get', 'manifest']);
    await kubectl(['delete', 'secrets', '--namespace', PRODUCT, '--selector', 'owner=helm']);
    return kubectl(['delete', '--cascade=foreground', '--ignore-not-found', '--filename', '-'], { input });
  },
};

for (const [tool, remove] of Object.entries(REMOVALS)) {
  labTest(`a deletion in the manner of ${tool}`, async (scene, t) => {
    let removed: Promise<string> | undefined;
    const namespaces = await removeUnderHandovers(scene, t, () => {
      removed = remove();
      return until('the policies to be deleted', async () =>
        (await policies()).every(({ metadata }) => metadata.deletionTimestamp),
      );
    });
    await removed;
    await assertOnlyRemain(LEFT_BY_HELM);
    assert.deepEqual(await ourKeys(namespaces), []);
  });
}

labTest('helm uninstall of an install with a Role in each namespace', async (scene, t) => {
  const namespaces = [scene.namespace, 'removal-offer'];
  await product.install({ ...values, namespaces });
  const handovers = await startHandovers(scene, { namespace: namespaces[1] });
  await inRelease(['uninstall']);
  await handovers.waiter.thaw();
  await handovers.assertGuarded();
  t.diagnostic(`gap: ${await handovers.end()} ms`);
  await assertOnlyRemain(LEFT_BY_HELM);
  assert.deepEqual(await ourKeys(namespaces), []);
});

labTest('the last leader that an uninstall waits for has its lock freed', async (scene) => {
  const { fenced, waiter, offerHistory } = await startHandovers(scene);
  await inRelease(['uninstall']);
  await signalContainer(fenced, 'KILL');
  await until('the wait to end', () => offerHistory.logged(waiter.leader, 'sigterm')[0]);
  await until('the Fence to go', async () => !(await api.find(path('fences', '', 'default'))));
  await signalContainer(waiter.leader, 'KILL');
  assert.equal((await until('the release', () => offerHistory.releases()[0])).by, PRODUCT);
  await assertOnlyRemain(LEFT_BY_HELM);
});

/** Two leaders hand over and end, one after the other. */
async function handOverTwice({ deploy, history }): Promise<void> {
  const policy = path('validatingadmissionpolicies', '', `${PRODUCT}-fence`);
  const web = await deploy({ mode: 'pre-stop', drain: 0 });
  const holds: string[][] = [];
  while (holds.length < 2) {
    const { leader } = await web.settled();
    await deletePod(leader);
    await web.successor(leader);
    await web.gone(leader);
    assert.ok(history.fenced(leader));
    holds.push((await api.get(policy)).metadata.finalizers);
  }
  assert.equal(holds[0].length, 1);
  assert.deepEqual(holds[1], holds[0]);
}

labTest('handovers share one hold, which ends by itself', async (scene) => {
  await handOverTwice(scene);
  await assertNothingHeld();
});

labTest('helm uninstall under a hold that no pod needs any more', async (scene) => {
  await handOverTwice(scene);
  await inRelease(['uninstall']);
  await assertOnlyRemain(LEFT_BY_HELM);
});

/** No replica runs, and no new one can. */
async function breakController(): Promise<void> {
  const pods = await product.pods();
  await Promise.all(pods.map((pod) => signalContainer(pod, 'STOP')));
  await api.patch(DEPLOYMENT, [
    { op: 'replace', path: '/spec/strategy', value: { type: 'Recreate' } },
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'lab.test/absent:1' },
    { op: 'replace', path: '/spec/template/spec/containers/0/imagePullPolicy', value: 'Never' },
  ]);
  const isOld = (pod: Json): boolean => pods.some(({ metadata }) => metadata.uid === pod.metadata.uid);
  await until('their deletion', async () =>
    (await product.pods()).filter(isOld).every(({ metadata }) => metadata.deletionTimestamp),
  );
  await Promise.all(pods.map((pod) => signalContainer(pod, 'KILL')));
}

labTest('with a broken controller and no pod in flight, helm uninstall removes everything', async () => {
  await assertNothingHeld();
  await breakController();
  await inRelease(['uninstall'], '--wait');
  await assertOnlyRemain(LEFT_BY_HELM);
});

labTest(
  'with a broken controller, the guards stay until the command has finished the removal',
  async (scene) => {
    const handovers = await startHandovers(scene, { timings: [50, 48, 6] });
    const { waiter, offer, offerHistory, namespaces } = handovers;
    // Neither the app's next renewal nor the shim may end the offer.
    const signalLeader = (signal: 'STOP' | 'CONT') =>
      Promise.all([{}, { program: 'shim' }].map((which) => signalContainer(waiter.leader, signal, which)));
    await Promise.all([signalLeader('STOP'), breakController()]);
    await inRelease(['uninstall']);
    await handovers.assertGuarded();
    await waiter.thaw();
    await refusedByGate(offerHistory, waiter.standby);

    const finished = product.cli(['uninstall']);
    await signalLeader('CONT');
    const { end } = await endOf(offerHistory, offer);
    assert.equal(holderOf(end.object), stampOf(offer.object).split('/').at(-1));
    await handovers.assertGuarded();
    await handovers.end();
    // Whichever comes first withdraws the offer: the command, or the leader's pod once it runs again.
    assert.match(await finished, /^(Withdrew .*\n)?Waiting until .*\/old[^]*The removal is finished/);
    await assertOnlyRemain(LEFT_BY_HELM);
    assert.deepEqual(await ourKeys(namespaces), []);
    assert.equal(await product.cli(['uninstall']), 'Cleaned 0 Leases. The removal is finished.\n');
  },
);
