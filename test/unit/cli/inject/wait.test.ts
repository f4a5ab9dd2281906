import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { waitOf } from '../../../../src/model/pods.ts';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';

const WAIT = 'annotations: {lease-handoff.io/wait: 90s}';
const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      labels: {lease-handoff.io/election: after-exit}
      ${WAIT}
    spec:
      terminationGracePeriodSeconds: 45 # to drain
      containers:
        - name: app
          livenessProbe:
            tcpSocket: {port: 80}
        - name: proxy
          lifecycle:
            preStop:
              exec:
                command: [flush, 'now']
`;

const inject = (text: string) => injectManifest(text, { shim: SHIM });
const specOf = (text: string) => parse(text).spec.template.spec;

test('a manifest gains its wait once, follows an edit, and loses it with the annotation', () => {
  const { text, warnings } = inject(DEPLOYMENT);
  assert.deepEqual([waitOf(specOf(text)), warnings], [90, []]);
  assert.match(text, /terminationGracePeriodSeconds: 135 # to drain/);
  assert.equal(inject(text).text, text);
  assert.equal(inject(text.replace('90s', '2m')).text, inject(DEPLOYMENT.replace('90s', '2m')).text);

  const without = specOf(inject(text.replace(WAIT, '')).text);
  assert.deepEqual([waitOf(without), without.terminationGracePeriodSeconds], [undefined, 45]);
  assert.deepEqual(without.containers[0].livenessProbe, { tcpSocket: { port: 80 } });
  assert.deepEqual(without.containers[1].lifecycle, specOf(DEPLOYMENT).containers[1].lifecycle);
});

test('a wait that inject cannot act on gets a warning', () => {
  for (const [input, code] of [
    [DEPLOYMENT.replace(WAIT, '').replace('name: web', `name: web, ${WAIT}`), 'wait-misplaced'],
    [DEPLOYMENT.replace('apps/v1', 'example.com/v1'), 'custom-kind'],
    [DEPLOYMENT.replace('90s', ''), 'invalid-wait'],
  ]) {
    const { text, warnings } = inject(input);
    assert.deepEqual([text, warnings.map(({ message }) => /\[(.*)\]$/.exec(message)[1])], [input, [code]]);
  }
});
