/** No policy or webhook can judge an admission policy, or change a webhook configuration, so the lab cannot show these. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkChart, readManifest } from '../../../../src/cli/check/checks/chart.ts';
import { ApiError } from '../../../../src/cluster/client/errors.ts';

const manifest = await readManifest(undefined);
const check = (admit) => checkChart({ api: { patch: async (_, object) => admit(object) }, manifest } as any);

test('a refused policy on every resource calls for no fence', async () => {
  const { result, remedy } = await check((object) => {
    if (object.spec?.matchConstraints?.resourceRules[0].apiGroups[0] === '*') throw new ApiError(403, 'no');
    return object;
  });
  assert.deepEqual([result, remedy], ['failed', 'To install, set fence.enabled to false.']);
});

test('rewritten selectors are a warning', async () => {
  assert.equal((await check((object) => object)).result, 'ok');
  const { result, remedy } = await check(({ webhooks, ...rest }) => ({
    ...rest,
    webhooks: webhooks?.map((webhook) => ({ ...webhook, namespaceSelector: {} })),
  }));
  assert.match(`${result}: ${remedy}`, /^warning: .*webhook.kubeSystem/);
});

test('a file that is not the rendered chart is refused by name', async () => {
  const values = new URL('../../../../manifests/chart/values.yaml', import.meta.url).pathname;
  await assert.rejects(readManifest(values), /values.yaml: it is not what `helm template` prints/);
  await assert.rejects(readManifest(`${values}.absent`), /absent: ENOENT/);
});
