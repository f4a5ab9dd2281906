import assert from 'node:assert/strict';
import { test } from 'node:test';
import jsonPatch from 'fast-json-patch';
import { steerAway } from '../../../src/inject/rules/steering.ts';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const OWN = { weight: 1, preference: {} };
const OURS = {
  weight: 100,
  preference: { matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: ['lost'] }] },
};
const steered = (spec) =>
  jsonPatch.applyPatch(structuredClone({ spec }), steerAway(spec, ['lost'])).newDocument.spec;

test("the preference is added once, and the pod's own affinities stay", () => {
  for (const [affinity, expected] of [
    [undefined, { nodeAffinity: { [PREFERRED]: [OURS] } }],
    [{ podAntiAffinity: {} }, { podAntiAffinity: {}, nodeAffinity: { [PREFERRED]: [OURS] } }],
    [{ nodeAffinity: { other: {} } }, { nodeAffinity: { other: {}, [PREFERRED]: [OURS] } }],
    [{ nodeAffinity: { [PREFERRED]: [OWN] } }, { nodeAffinity: { [PREFERRED]: [OWN, OURS] } }],
  ]) {
    assert.deepEqual(steered(steered({ affinity })).affinity, expected);
  }
});
