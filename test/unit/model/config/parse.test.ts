import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';

const TARGET = 'targets:\n  - namespace: a\n    selector: {}\n    election: observe\n';

test('an empty file gives the defaults', () => {
  const defaults = { namespaces: [], configMapLocks: [], endpointsLocks: [], targets: [], wake: [] };
  assert.deepEqual(parseConfig('# nothing\n'), {
    ...defaults,
    preStop: { enabled: true },
    fence: { enabled: true },
    webhook: { kubeSystem: true },
    replacePods: true,
    shim: { pullSecrets: [] },
  });
});

test('a target that changes no pod needs no selector', () => {
  assert.deepEqual(parseConfig("targets: [{namespace: '*', election: after-exit}]").targets[0].selector, {});
});

test('a byte order mark and CRLF change nothing', () => {
  assert.deepEqual(parseConfig(`\uFEFF${TARGET.replaceAll('\n', '\r\n')}`), parseConfig(TARGET));
});

test('one error names every wrong setting', () => {
  assert.throws(
    () => parseConfig(`namespace: [a]\nconfigMapLocks: [A]\n${TARGET.replace('observe', 'prestop')}`),
    ({ message }) =>
      [/"namespace"/, /^configMapLocks\[0]/m, /^targets\[0].election/m].every((part) => part.test(message)),
  );
});

for (const [text, message] of [
  [`namespaces: [b]\n${TARGET}`, /targets\[0].namespace: the namespace a is not in namespaces/],
  [`${TARGET}    locks: configmap:x\n`, /targets\[0].locks: the namespace a is not in configMapLocks/],
  [`${TARGET}    static: true\n`, /a static target must name its locks/],
  [TARGET.replace('{}', '{matchLabels: {app: "a,b"}}'), /must be a label value/],
  ['wake: [{leases: node-*, apiVersion: v1, resource: pods}]', /wake\[0].leases: must be namespace\/name/],
  ['wake: [{leases: a/b, apiVersion: v1, resource: ../secrets}]', /wake\[0].resource/],
  ['targets: [', /line 1/],
]) {
  test(`refuses with ${message.source}`, () => assert.throws(() => parseConfig(text), message));
}
