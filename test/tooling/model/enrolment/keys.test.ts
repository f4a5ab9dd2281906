import assert from 'node:assert/strict';
import { test } from 'node:test';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { slimPod } from '../../../../src/cluster/cache/slim-pod.ts';
import { enrol } from '../../../../src/model/enrolment/enrol.ts';
import { OUR_KEYS, POD_KEYS } from '../../../../src/model/enrolment/keys.ts';
import { explain } from '../../../../src/model/reasons/index.ts';
import { render } from '../../chart/helm.ts';
import { defined, report } from '../../../unit/cli/status/fixtures.ts';
import { settings } from '../../../unit/fixtures.ts';
import { SHIM } from '../../../unit/inject/pods.ts';
import { FOREIGN_KEYS, MISTAKES, VALID } from '../../../unit/model/enrolment/mistakes.ts';

const spec = { containers: [{ name: 'app' }] };
const podWith = (metadata) => ({ metadata: { namespace: 'ns', name: 'web', uid: '1', ...metadata }, spec });
const EVERY_POD = [{ namespace: 'ns', selector: {}, static: false, settings: settings() }];

for (const [metadata, detail] of MISTAKES) {
  test(detail, () => {
    const finding = { reason: 'invalid-annotation', detail } as const;
    const pod = podWith(metadata);
    assert.deepEqual(enrol(pod, []).finding, finding);
    assert.deepEqual(enrol(slimPod(pod), EVERY_POD).finding, finding, 'the controller, with a target');

    const { warnings } = report([], [], {}, { definitions: [defined({ template: { metadata } })] });
    assert.deepEqual(
      warnings.map(({ code, message }) => `${message} [${code}]`),
      [explain(finding)],
      'status',
    );

    for (const [apiVersion, kind] of [
      ['apps/v1', 'Deployment'],
      ['example.com/v1', 'Rollout'],
    ]) {
      const file = JSON.stringify({ apiVersion, kind, spec: { template: pod } });
      const { text, warnings } = injectManifest(file, { shim: SHIM });
      assert.deepEqual([text, warnings], [file, [{ line: 1, message: `${kind}: ${explain(finding)}` }]]);
    }
  });
}

test("the known keys and other people's enrol a pod", () => {
  const foreign = Object.fromEntries(FOREIGN_KEYS.map((key) => [key, 'a']));
  const pod = podWith({
    labels: { ...VALID.labels, ...foreign },
    annotations: { ...VALID.annotations, ...foreign },
  });
  assert.equal(enrol(pod, []).value?.onCrash, 'keep');
});

test('the chart knows the same keys', () => {
  const { variables, validations } = render().one(
    'ValidatingAdmissionPolicy',
    'lease-handoff-pod-hints',
  ).spec;
  for (const place of ['label', 'annotation']) {
    const { expression } = variables.find(({ name }) => name === `unknown_${place}s`);
    const known = POD_KEYS.filter((each) => each.place === place).map(({ key }) => `'${key}'`);
    assert.ok(expression.endsWith(`matches('${OUR_KEYS}') && !(k in [${known.join(', ')}]))`), expression);
  }
  const guesses = validations[0].messageExpression.matchAll(
    /\]\((\S*)\)\$'\) \? '; did you mean the (\w+) (\S*)\?'/g,
  );
  assert.deepEqual(
    [...guesses].map(([, like, place, key]) => ({ key, place, like })),
    POD_KEYS.filter(({ like }) => like),
  );
});
