/** What an earlier release stored, and the shims that it put into pods, must work with today's, and the reverse. */
import assert from 'node:assert/strict';
import {
  api,
  assertReleasedBeforeSigterm,
  buildRelease,
  CHART,
  deletePod,
  hasCommit,
  helm,
  type Json,
  labTest,
  offerOf,
  path,
  PRODUCT,
  product,
  signalContainer,
  until,
} from '../lab/index.ts';

/** The releases from which an upgrade must work. */
const RELEASES = [
  { commit: '620fbeb', offers: false },
  { commit: '7ae6506', offers: true },
];

for (const { commit, offers } of RELEASES) {
  const skip = !(await hasCommit(commit)) && `this clone lacks commit ${commit}`;
  labTest(
    `an upgrade from ${commit} in mid-handover loses nothing, and rolls back`,
    { skip },
    async (scene) => {
      const { deploy, history, defer } = scene;
      const values = product.values();
      defer(() => product.install(values));
      await product.uninstall();
      await product.install(values, { release: await buildRelease(commit) });

      const start = (name: string, more = {}) =>
        deploy({
          name,
          locks: [name],
          mode: 'pre-stop',
          drain: 1,
          flags: { 'write-every': '500ms' },
          ...more,
        });
      const patch = ({ spec }) => void (spec.terminationGracePeriodSeconds = 600);
      const [draining, idle, busy] = await Promise.all([
        start('draining', { drain: 600, patch }),
        start('idle'),
        start('busy'),
      ]);
      const offering =
        offers && (await start('offering', { mode: 'after-exit', annotations: { wait: '60s' } }));
      const [{ leader: fenced }, { leader: oldShim }] = await Promise.all([
        draining.settled(),
        idle.settled(),
      ]);
      await deletePod(fenced);
      await assertReleasedBeforeSigterm(history, fenced, 'draining');
      const [entry, record] = [history.fenceEntry(fenced), history.leaderRecord(oldShim)];

      const deleted: Json[] = [];
      async function handOverDuring(change: Promise<unknown>): Promise<void> {
        let done = false;
        const loop = async () => {
          while (!done) {
            const { leader } = await busy.settled();
            deleted.push(leader);
            await deletePod(leader);
            await busy.successor(leader);
          }
        };
        const results = await Promise.allSettled([change.finally(() => (done = true)), loop()]);
        for (const result of results) if (result.status === 'rejected') throw result.reason;
      }

      const refusals = async (): Promise<string[]> =>
        (await api.list(`${path('events', PRODUCT)}?fieldSelector=reason%3DConfigInvalid`)).map(
          ({ metadata, message }) => `${metadata.name}: ${message}`,
        );
      const before = await refusals();
      await handOverDuring(product.install(values));
      const refused = (await refusals()).filter((refusal) => !before.includes(refusal));
      assert.deepEqual(refused, [], 'The old replicas could not read the new ConfigMap');
      assert.deepEqual(history.fenceEntry(fenced), entry);
      await until('the old Leader to be known by a stamp', () => {
        const { metadata, spec } = history.leaderRecord(oldShim);
        assert.equal(metadata.uid, record.metadata.uid);
        assert.partialDeepStrictEqual(spec, record.spec);
        return spec.locks[0].knownBy === 'stamp';
      });
      assert.equal(oldShim.spec.initContainers[0].image, `lease-handoff:${commit}`);
      await deletePod(oldShim);
      await assertReleasedBeforeSigterm(history, oldShim, 'idle');

      if (offering) {
        const { leader } = await offering.settled();
        assert.equal(leader.spec.initContainers[0].image, oldShim.spec.initContainers[0].image);
        await deletePod(leader);
        await offerOf(history, leader, 'offering');
        await offering.successor(leader);
        await until('the sign-off', () =>
          history
            .changes('leases', 'offering')
            .some(({ object }) => object.metadata.annotations?.['lease-handoff.io/signed-off']),
        );
      }

      const waiting = await start('waiting', { annotations: { wait: '60s' } });
      const { leader: newShim } = await waiting.settled();
      await handOverDuring(
        helm(['rollback', PRODUCT, '1', '--namespace', PRODUCT, '--force-conflicts']).then(product.ready),
      );
      assert.deepEqual(history.fenceEntry(fenced), entry);
      await deletePod(newShim);
      // An earlier controller makes no offer, so today's shim gives up on the wait.
      await assertReleasedBeforeSigterm(history, newShim, 'waiting');

      await Promise.all([idle.gone(oldShim), waiting.gone(newShim), ...deleted.map((pod) => busy.gone(pod))]);
      assert.ok(history.pod(fenced), 'The fenced leader did not outlast the rollback');
      await history.assertOneWriter();

      // Their long drain would hold up the next test's uninstall.
      await api.delete(path('deployments', scene.namespace, 'draining'));
      await until(
        'the draining pods to be gone',
        async () => {
          const left = (await api.list(path('pods', scene.namespace))).filter(({ metadata }) =>
            metadata.name.startsWith('draining'),
          );
          await Promise.allSettled(left.map((pod) => signalContainer(pod, 'KILL')));
          return left.length === 0;
        },
        { every: 1000 },
      );
    },
  );
}

// With --reuse-values the old chart's defaults replace today's, so every value that has been added is missing.
for (const flag of ['--reuse-values', '--reset-then-reuse-values']) {
  const commit = '7ae6506';
  const skip = !(await hasCommit(commit)) && `this clone lacks commit ${commit}`;
  labTest(`an upgrade from ${commit} with ${flag} passes check and hands over`, { skip }, async (scene) => {
    const { deploy, history, defer, namespace } = scene;
    const values = product.values();
    defer(() => product.install(values));
    await product.uninstall();
    const own = {
      configMapLocks: [namespace],
      webhook: { timeoutSeconds: 30 },
      flowSchema: { enabled: true },
    };
    await product.install(own, { release: await buildRelease(commit) });
    const old = await deploy({ name: 'old', locks: ['old'], mode: 'pre-stop', drain: 1 });
    const { leader: oldShim } = await old.settled();

    // Only the lab needs a tag to tell the two releases' images apart.
    await helm(['upgrade', PRODUCT, CHART, '--namespace', PRODUCT, flag, '--set=image.tag=']);
    await product.ready();
    assert.match(await product.cli(['check', '--wait=2m']), /All checks passed\./);
    const web = await deploy({ mode: 'enabled', drain: 1 });
    const { leader } = await web.settled();

    await deletePod(oldShim);
    await assertReleasedBeforeSigterm(history, oldShim, 'old');
    await deletePod(leader);
    await offerOf(history, leader);
    await web.successor(leader);
    await Promise.all([old.gone(oldShim), web.gone(leader)]);
    await history.assertOneWriter();
  });
}
