import assert from 'node:assert/strict';
import { test } from 'node:test';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';

const inject = (text: string) => injectManifest(text, { shim: SHIM });
const podWith = (annotation: string) => `apiVersion: v1
kind: Pod
metadata:
  labels: {lease-handoff.io/election: after-exit}
  annotations: {lease-handoff.io/${annotation}}
spec:
  containers: [{name: app}]
`;
const POD = podWith('wait: 90s');

for (const [annotation, message] of [
  ['wait: 45', /needs a unit\. Write 45s$/],
  ['wait: 900', /must be from 1s to 10m/],
  ['wait: true', /must be from 1s to 10m/],
  ['acts-outside-api: false', /must be "true" or "false"\. Put it in quotes$/],
  ['Wait: 45', /did you mean the annotation lease-handoff\.io\/wait\?$/],
] as const) {
  test(`${annotation} is refused with the advice that mends it`, () => {
    assert.throws(() => inject(podWith(annotation)), { line: 5, message });
  });
}

test('a wait in quotes with no unit gets one warning, which has the unit', () => {
  const [warning, ...others] = inject(podWith('wait: "45"')).warnings;
  assert.match(warning.message, /did you mean 45s\?\) \[invalid-wait\]$/);
  assert.deepEqual(others, []);
});

test('an annotation on the workload itself gets a warning', () => {
  const metadata = { annotations: { 'lease-handoff.io/on-crash': 'keep' } };
  const file = JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { template: {} },
  });
  assert.match(inject(file).warnings[0].message, /on-crash\) \[annotation-misplaced\]$/);
});

test("a wake rule's annotation on a workload is no mistake", () => {
  const metadata = { annotations: { 'lease-handoff.io/woken': '1' } };
  const object = { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { template: {} } };
  assert.deepEqual(inject(JSON.stringify(object)).warnings, []);
});

test('a built-in kind in the wrong case is not taken for a custom one', () => {
  assert.throws(() => inject(POD.replace('Pod', 'pod')), { line: 2, message: /must be written Pod$/ });
});

test('a byte order mark after --- is read and kept, and lines still count from the start of the file', () => {
  for (const marker of ['---\n', '--- # next\n', '---\r\n']) {
    const { text } = inject(POD);
    assert.equal(inject(`${POD}${marker}\uFEFF${POD}`).text, `${text}${marker}\uFEFF${text}`);
    assert.throws(() => inject(`${POD}${marker}\uFEFF${podWith('wait: 45')}`), { line: 13 });
  }
});

test('a byte order mark that kubectl takes for text is named', () => {
  for (const [file, line] of [
    [`---\n\uFEFF${POD}`, 2],
    [`${POD}---\n# Source: pod.yaml\n\uFEFF${POD}`, 10],
    [`${POD}---\n# Source: pod.yaml\n\uFEFF# A pod\n${POD}`, 10],
  ] as const) {
    assert.throws(() => inject(file), { line, message: /byte order mark/ });
  }
});
