/** An install, an upgrade and an uninstall by a real Flux, with its drift detection on. */
import assert from 'node:assert/strict';
import { hasCondition, PATIENT } from '../field/controller.ts';
import { api, deletePod, helm, type Json, labTest, pathOf, PRODUCT, product, until } from '../lab/index.ts';
import { assertOnlyRemain, LEFT_BY_HELM, ourKeys, startHandovers } from '../lab/removal.ts';
import { buildFlux, CHART_REF, FLUX, installFlux, removeFlux } from './flux.ts';

await buildFlux();

const RELEASE = {
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name: 'ours', namespace: FLUX },
};

async function apply(values: Json): Promise<void> {
  const spec = {
    chartRef: CHART_REF,
    releaseName: PRODUCT,
    targetNamespace: PRODUCT,
    interval: '10s',
    driftDetection: { mode: 'enabled' },
    values,
  };
  const { generation } = (await api.apply({ ...RELEASE, spec })).metadata;
  const isDone = async (): Promise<boolean> => {
    const release = await api.get(pathOf(RELEASE));
    const isCurrent = release.status?.observedGeneration === generation;
    assert.ok(isCurrent && hasCondition(release, 'Ready'), JSON.stringify(release.status));
    return true;
  };
  await until('Flux to finish', isDone, PATIENT);
  await product.ready();
}

labTest('Flux installs, upgrades, finds no drift, and uninstalls during handovers', async (scene, t) => {
  const { defer, deploy, history } = scene;
  const original = product.values();
  const values = JSON.parse(await helm(['get', 'values', PRODUCT, '-n', PRODUCT, '--output=json']));
  defer(async () => {
    await api.delete(pathOf(RELEASE));
    await until('the HelmRelease to go', async () => !(await api.find(pathOf(RELEASE))), PATIENT);
    await removeFlux();
    await product.install(original);
  });
  await Promise.all([product.uninstall(), installFlux()]);

  await apply(values);
  const web = await deploy({ name: 'waiter', locks: ['waiter'], mode: 'enabled', drain: 0 });
  const { leader } = await web.settled();
  await apply({ ...values, podLabels: { upgraded: 'true' } });
  for (const { metadata } of await product.pods()) assert.equal(metadata.labels.upgraded, 'true');
  await deletePod(leader);
  await web.successor(leader);
  await web.gone(leader);
  await history.assertOneWriter();

  // Finalizers are on the policies now, and Flux must neither take them off nor take them for drift.
  const handovers = await startHandovers(scene);
  const requested = new Date().toISOString();
  await api.patch(pathOf(RELEASE), {
    metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': requested } },
  });
  const { conditions } = await until('a search for drift', async () => {
    const { status } = await api.get(pathOf(RELEASE));
    return status.lastHandledReconcileAt === requested && status;
  });
  assert.partialDeepStrictEqual(conditions, [{ type: 'Drifted', status: 'False' }]);

  await api.delete(pathOf(RELEASE));
  await until('the replicas to be told to stop', async () =>
    (await product.pods()).every(({ metadata }) => metadata.deletionTimestamp),
  );
  await handovers.waiter.thaw();
  await handovers.assertGuarded();
  t.diagnostic(`gap: ${await handovers.end()} ms`);
  await assertOnlyRemain(LEFT_BY_HELM);
  assert.deepEqual(await ourKeys(handovers.namespaces), []);
});
