import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { DELIVERIES } from '../../../src/model/config/shim.ts';
import { missedInjection, planInjection } from '../../../src/inject/rules/plan.ts';
import { anyPod } from './arbitrary.ts';
import { patched, SHIM } from './pods.ts';

/** Takes out all that is ours, and gives the app its own hook back. */
function strip(spec: any, original: any) {
  const without = (owner: any, before: any, list: string, isOurs: (name: string) => boolean) => {
    if (!owner[list]) return;
    owner[list] = owner[list].filter(({ name }: any) => !isOurs(name));
    if (!before[list] && owner[list].length === 0) delete owner[list];
  };
  const isShim = (name: string) => name === 'lease-handoff-shim';
  without(spec, original, 'initContainers', isShim);
  without(spec, original, 'volumes', isShim);
  if (!original.imagePullSecrets?.some(({ name }: any) => name === 'ours')) {
    without(spec, original, 'imagePullSecrets', (name) => name === 'ours');
  }
  for (const list of ['initContainers', 'containers']) {
    spec[list]?.forEach((container: any, i: number) => {
      const before = original[list][i];
      without(container, before, 'volumeMounts', isShim);
      without(container, before, 'env', (name) => name.startsWith('LEASE_HANDOFF_'));
      unwrap(container, before);
    });
  }
  return spec;
}

function unwrap(container: any, before: any) {
  const [program, , , flag, ...command] = container.lifecycle?.preStop?.exec?.command ?? [];
  if (program !== '/.lease-handoff/shim') return;
  const own = before.lifecycle?.preStop;
  if (flag === '--') container.lifecycle.preStop = { exec: { command } };
  else if (flag?.startsWith('--sleep=')) container.lifecycle.preStop = { sleep: { seconds: +flag.slice(8) } };
  else if (flag) {
    const port = own.httpGet.port === 'http' ? 80 : own.httpGet.port;
    assert.deepEqual(JSON.parse(flag.slice(11)), { path: own.httpGet.path || '/', port, scheme: 'HTTP' });
    container.lifecycle.preStop = own;
  } else if (before.lifecycle) delete container.lifecycle.preStop;
  else delete container.lifecycle;
}

test('for any pod the patch applies, only adds, and is idempotent', async () => {
  let injected = 0;
  await fc.assert(
    fc.property(anyPod, fc.boolean(), fc.constantFrom(...DELIVERIES), (pod, offline, delivery) => {
      const shim = { ...SHIM, pullSecrets: ['ours'], delivery };
      const input = structuredClone(pod);
      const { patch, findings } = planInjection(input, { shim, offline });
      assert.deepEqual(input, pod);
      assert.ok(patch.length > 0 || findings.length > 0, 'a skip has a reason');
      if (!offline) assert.equal(missedInjection(pod), patch.length > 0);

      const result = patched(pod, patch);
      assert.deepEqual(planInjection(result, { shim, offline }).patch, []);
      assert.deepEqual({ ...result, spec: strip(result.spec, pod.spec) }, pod);
      injected += Math.sign(patch.length);
    }),
    { seed: 1, numRuns: 1500 },
  );
  assert.ok(injected > 200, `only ${injected} pods were injected`);
});
