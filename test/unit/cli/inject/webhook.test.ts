import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { mutate } from '../../../../src/webhook/pods.ts';
import { anyPod } from '../../inject/arbitrary.ts';
import { asJson, patched, SHIM, TOKEN_MOUNT, TOKEN_VOLUME } from '../../inject/pods.ts';

const ACCESS = 'kube-api-access';

/** As the API server's own admission does, before the webhook and again after it. */
function withToken(pod) {
  const { spec, ...rest } = asJson(pod);
  if (spec.automountServiceAccountToken === false) return pod;
  for (const container of [...spec.containers, ...(spec.initContainers ?? [])]) {
    const mounts = (container.volumeMounts ??= []);
    if (!mounts.some(({ mountPath }) => mountPath === TOKEN_MOUNT.mountPath))
      mounts.push({ ...TOKEN_MOUNT, name: ACCESS });
    mounts.sort((a, b) => a.mountPath.localeCompare(b.mountPath));
  }
  spec.volumes = [
    ...(spec.volumes ?? []).filter(({ name }) => name !== ACCESS),
    { ...TOKEN_VOLUME, name: ACCESS },
  ];
  return { ...rest, spec };
}

async function created(pod) {
  const object = withToken(pod);
  const request = { operation: 'CREATE', object };
  const { patch = [] } = await mutate({ shim: SHIM })(request, {});
  return withToken(patched(object, patch));
}

test('inject gives each mode the pod that the webhook would, and the webhook then adds nothing', async () => {
  const mode = fc.constantFrom('enabled', 'enabled', 'pre-stop', 'after-exit');
  let waiting = 0;
  await fc.assert(
    fc.asyncProperty(
      anyPod,
      mode,
      fc.constantFrom({}, { 'lease-handoff.io/wait': '2m' }),
      async (drawn, election, wait) => {
        const metadata = {
          labels: { 'lease-handoff.io/election': election },
          annotations: { ...drawn.metadata.annotations, ...wait },
        };
        const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: drawn.spec };
        const { text } = injectManifest(JSON.stringify(pod), { shim: SHIM });
        if (text.includes('--wait=90')) waiting++;
        const expected = await created(pod);
        assert.deepEqual(withToken(JSON.parse(text)), expected);
        assert.deepEqual(await created(JSON.parse(text)), expected);
      },
    ),
    { numRuns: 300 },
  );
  assert.ok(waiting > 0);
});
