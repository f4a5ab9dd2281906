import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createCa } from '../../../src/cli/certs/issue.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { MODE_LOOKALIKES } from '../../../src/model/enrolment/nearest-mode.ts';
import { selects } from '../../../src/model/enrolment/selector.ts';
import { coversNamespace, resolveTargets } from '../../../src/model/enrolment/target.ts';
import { NAMESPACE, refusal, render } from './helm.ts';

const selector = { matchLabels: { app: 'x' } };
const hooked = (more: object) => ({ selector, election: 'pre-stop', ...more });
const entries = (rendered: ReturnType<typeof render>) =>
  rendered.one('MutatingWebhookConfiguration').webhooks.filter(({ name }: any) => name.startsWith('target-'));

test('only a target with pre-stop or wait has a webhook entry, and that spares labelled pods', () => {
  const targets = [
    hooked({ namespace: 'a', election: 'after-exit' }),
    hooked({ namespace: 'a', election: 'after-exit', wait: '9s' }),
    hooked({ namespace: 'a', election: 'observe' }),
    hooked({ namespace: 'a' }),
  ];
  const found = entries(render({ targets }));
  assert.deepEqual(
    found.map(({ name }: any) => name),
    ['target-1.inject.lease-handoff.io', 'target-3.inject.lease-handoff.io'],
  );
  assert.partialDeepStrictEqual(found[0], { failurePolicy: 'Ignore', rules: [{ operations: ['CREATE'] }] });
  assert.deepEqual(
    [{ app: 'x' }, { app: 'y' }, { app: 'x', 'lease-handoff.io/election': 'disabled' }].map((labels) =>
      selects(found[0].objectSelector, labels),
    ),
    [true, false, false],
  );
});

for (const namespaces of [[], ['kube-system', 'team-a', 'other']]) {
  test(`the entries and the controller agree on each namespace, with namespaces: [${namespaces}]`, () => {
    const where = [
      ...['kube-system', 'team-a', '*', 'team-*', '*e*-a', 'kube-*'].map((namespace) => ({ namespace })),
      { namespaceSelector: { matchLabels: { tier: 'a' } } },
      { namespaceSelector: { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] } },
    ];
    const names = [
      NAMESPACE,
      'kube-system',
      'kube-public',
      'kube-a',
      'team-a',
      'team-ab',
      'my-team-a',
      'other',
    ];
    const labels = new Map(
      names.map((name) => [
        name,
        { 'kubernetes.io/metadata.name': name, ...(name !== 'other' && { tier: 'a' }) },
      ]),
    );
    const rendered = render({ namespaces, targets: where.map(hooked) });
    const targets = resolveTargets(parseConfig(rendered.config).targets, NAMESPACE, labels);
    assert.equal(entries(rendered).length, where.length);
    for (const [i, { namespaceSelector, matchConditions }] of entries(rendered).entries()) {
      const pattern = new RegExp(/matches\("(.*)"\)/.exec(matchConditions[0].expression)?.[1] ?? '');
      assert.deepEqual(
        names.filter((name) => selects(namespaceSelector, labels.get(name)) && pattern.test(name)),
        names.filter(
          (name) => coversNamespace(targets[i], name) && (!namespaces.length || namespaces.includes(name)),
        ),
      );
    }
  });
}

test('a change of targets alone leaves the Deployment as it is', () => {
  const targets = [hooked({ namespaceSelector: selector, wait: '9s' })];
  assert.deepEqual(render({ targets }).one('Deployment'), render().one('Deployment'));
});

test('the most targets that may have the hook fit the annotation of kubectl apply', () => {
  const many = (length: number) => Array.from({ length }, (_, i) => hooked({ namespace: `team-${i}-*` }));
  const tls = { certManager: false, caBundle: createCa(1).cert };
  const { length } = JSON.stringify(render({ tls, targets: many(100) }).one('MutatingWebhookConfiguration'));
  assert.ok(length < 256 * 1024, `${length} bytes`);
  assert.match(refusal({ targets: many(101) }), /101 have enabled, pre-stop or wait, and at most 100 may/);
});

test('the hints only warn, and guess a mode as the webhook does', () => {
  const { one } = render();
  for (const name of ['lease-handoff-workload-hints', 'lease-handoff-pod-hints']) {
    const { failurePolicy, validations } = one('ValidatingAdmissionPolicy', name).spec;
    const { validationActions } = one('ValidatingAdmissionPolicyBinding', name).spec;
    assert.deepEqual([failurePolicy, validationActions], ['Ignore', ['Warn']]);
    const guesses = [
      ...validations.at(-1).messageExpression.matchAll(/matches\('(.*?)'\) \? '; did you mean (.*?)\?/g),
    ];
    assert.deepEqual(
      guesses.map(([, pattern, mode]) => [mode, pattern]),
      MODE_LOOKALIKES,
    );
  }
});
