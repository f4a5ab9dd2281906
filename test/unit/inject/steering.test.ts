import assert from 'node:assert/strict';
import { test } from 'node:test';
import jsonPatch from 'fast-json-patch';
import { steerAway } from '../../../src/inject/rules/steering.ts';
import { mutate } from '../../../src/webhook/pods.ts';
import { pod, SHIM } from './pods.ts';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const OWN = { weight: 1, podAffinityTerm: {} };
const shunning = (matchLabels) => ({
  weight: 100,
  podAffinityTerm: { labelSelector: { matchLabels }, topologyKey: 'kubernetes.io/hostname' },
});
const OURS = shunning({ 'pod-template-hash': 'abc' });
const patched = (object, patch) => jsonPatch.applyPatch(structuredClone(object), patch).newDocument;
const steered = (object) => patched(object, steerAway(object));

test("the preference is added once, and the pod's own affinities stay", () => {
  const metadata = { labels: { app: 'web', 'pod-template-hash': 'abc' } };
  for (const [affinity, expected] of [
    [undefined, { podAntiAffinity: { [PREFERRED]: [OURS] } }],
    [{ nodeAffinity: {} }, { nodeAffinity: {}, podAntiAffinity: { [PREFERRED]: [OURS] } }],
    [{ podAntiAffinity: { other: {} } }, { podAntiAffinity: { other: {}, [PREFERRED]: [OURS] } }],
    [{ podAntiAffinity: { [PREFERRED]: [OWN] } }, { podAntiAffinity: { [PREFERRED]: [OWN, OURS] } }],
  ]) {
    assert.deepEqual(steered(steered({ metadata, spec: { affinity } })).spec.affinity, expected);
  }
});

test('the pod of a ReplicaSet with no Deployment goes by all its labels', () => {
  const { spec } = steered({ metadata: { labels: { app: 'web' } }, spec: {} });
  assert.deepEqual(spec.affinity.podAntiAffinity[PREFERRED], [shunning({ app: 'web' })]);
});

test('only a pod that gets the shim is steered, so that a step down takes the preference back too', async () => {
  async function isSteered(step, isStranded) {
    const injection = { owner: 'a', template: 'b', step, reason: 'injection-refused', detail: 'no' };
    const stepDowns = { deliveryFor: () => 'init-container', choose: async () => ({ injection }) };
    const handler = mutate({ shim: SHIM, stepDowns, followsSilentLeader: () => isStranded });
    const kind = { group: '', version: 'v1', kind: 'Pod' };
    const { patch } = await handler({ kind, operation: 'CREATE', namespace: 'ns', object: pod() });
    return patched(pod(), patch).spec.affinity !== undefined;
  }
  assert.equal(await isSteered('init-container', true), true);
  assert.equal(await isSteered('init-container', false), false);
  assert.equal(await isSteered('no-hook', true), false);
});
