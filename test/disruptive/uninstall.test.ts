/** The other ways to remove the install, and a broken controller, are in test/upgrade/removal.test.ts. */
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { api, deletePod, helm, labTest, path, PRODUCT, product, until } from '../lab/index.ts';
import { assertOnlyRemain, LEFT_BY_HELM, ourKeys, startHandovers } from '../lab/removal.ts';

/** A made-up Lease has all that a killed hook or an offer can leave, and a label and an annotation of the app's own. */
async function assertCommandCleans(namespace: string): Promise<void> {
  const withOurs = (...names: string[]) => ({
    team: 'web',
    ...Object.fromEntries(names.map((name) => [`lease-handoff.io/${name}`, 'true'])),
  });
  const labels = withOurs('watched', 'offered');
  const annotations = withOurs('holder', 'leaving', 'declined', 'until', 'signed-off');
  await api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'leftovers', namespace, labels, annotations },
  });
  const copy = { [`fenced.lease-handoff.io/${crypto.randomUUID()}`]: '' };
  await api.patch(path('namespaces', '', PRODUCT), { metadata: { annotations: copy } });

  assert.match(await product.cli(['uninstall']), /^Cleaned the Namespace lease-handoff\.\nCleaned 1 Lease\./);
  const { metadata } = await api.get(path('leases', namespace, 'leftovers'));
  assert.deepEqual([metadata.labels, metadata.annotations], [{ team: 'web' }, { team: 'web' }]);
  assert.deepEqual(await ourKeys([namespace]), []);
}

const values = product.values();
after(() => product.install(values));

labTest(
  'helm uninstall under a fenced drain and an offer gives one writer, and leaves only pods that stop properly',
  async (scene, t) => {
    const { deploy, history, namespace } = scene;
    const OWN_HOOK_SECONDS = 2;
    const [web, handovers] = await Promise.all([
      deploy({
        mode: 'pre-stop',
        replicas: 1,
        locks: ['idle'],
        patch: ({ spec }) => {
          spec.containers[0].lifecycle = { preStop: { sleep: { seconds: OWN_HOOK_SECONDS } } };
        },
      }),
      startHandovers(scene),
      assert.rejects(product.cli(['uninstall']), {
        code: 1,
        stderr: /nothing was changed.* still there.*"helm uninstall lease-handoff -n lease-handoff"/,
      }),
    ]);
    const { leader } = await web.settled();

    await helm(['uninstall', PRODUCT, '--namespace', PRODUCT]);
    await handovers.waiter.thaw();
    await handovers.assertGuarded();
    t.diagnostic(`gap: ${await handovers.end()} ms`);
    await assertOnlyRemain(LEFT_BY_HELM);
    assert.deepEqual(await ourKeys(handovers.namespaces), []);
    await assertCommandCleans(namespace);
    assert.equal((await web.leader()).metadata.uid, leader.metadata.uid);

    // Its hook now finds nothing of ours. It must run the app's own, release nothing, and leave the pod unfenced.
    assert.equal(leader.spec.containers[0].lifecycle.preStop.exec.command[0], '/.lease-handoff/shim');
    const deletedAt = Date.now();
    await deletePod(leader);
    const sigterm = await until('SIGTERM', () => history.logged(leader, 'sigterm')[0], { timeout: 30_000 });
    assert.ok(sigterm.at - deletedAt >= OWN_HOOK_SECONDS * 1000);
    const written = history.writes('idle').length;
    await until('the leader to write as it drains', () => history.writes('idle').length > written + 1);
    assert.equal(history.writes('idle').at(-1)?.pod, leader.metadata.name);
    assert.deepEqual(history.releases('idle'), []);
    assert.deepEqual(history.events('FailedPreStopHook'), []);
    await history.assertOneWriter();

    const replacement = await until('a new pod', () =>
      history.changes('pods').findLast(({ type, at }) => type === 'ADDED' && at >= deletedAt),
    );
    assert.equal(replacement.object.spec.initContainers, undefined);
  },
);
