import assert from 'node:assert/strict';
import { test } from 'node:test';
import { selects } from '../../../src/model/enrolment/selector.ts';
import { createCa } from '../../../src/cli/certs/issue.ts';
import {
  BACKUP_POLICY,
  BACKUP_PREFIX,
  IDLE_LABEL,
  ELECTION_LABEL,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  GATE_PROBE_ANNOTATION,
  LEAVING_ANNOTATION,
} from '../../../src/model/names.ts';
import { NAMESPACE, refusal, render, STATIC_TARGET } from './helm.ts';
import { HOLDING_ENTRIES } from '../../../src/handover/rules/hold.ts';

const defaults = render();
const NAME = 'kubernetes.io/metadata.name';

test('the webhook fails open, soon, and sees only the creation of labelled pods elsewhere', () => {
  const [webhook, ...others] = defaults.one('MutatingWebhookConfiguration').webhooks;
  // The sign-off must come before the stamp, which would hide from it what the successor had read.
  assert.deepEqual(
    others.map((each: any) => [each.clientConfig.service.path, each.failurePolicy, each.timeoutSeconds]),
    [
      ['/hand-over', 'Ignore', 1],
      ...Array(HOLDING_ENTRIES).fill(['/hand-over', 'Ignore', 9]),
      ['/stamp', 'Ignore', 1],
    ],
  );
  assert.partialDeepStrictEqual(webhook, {
    failurePolicy: 'Ignore',
    timeoutSeconds: 3,
    sideEffects: 'NoneOnDryRun',
    reinvocationPolicy: 'IfNeeded',
    clientConfig: { service: { namespace: NAMESPACE, name: 'lease-handoff', path: '/mutate' } },
  });
  assert.deepEqual(
    webhook.rules.map((rule: any) => [rule.operations, rule.resources]),
    [[['CREATE'], ['pods']]],
  );
  assert.deepEqual(webhook.objectSelector.matchExpressions, [
    { key: ELECTION_LABEL, operator: 'Exists' },
    { key: ELECTION_LABEL, operator: 'NotIn', values: ['observe', 'disabled'] },
  ]);
  // kube-system is not excluded: many electors live there.
  assert.deepEqual(webhook.namespaceSelector, {
    matchExpressions: [{ key: NAME, operator: 'NotIn', values: [NAMESPACE] }],
  });
});

test('namespaces limits the webhook, also to names that YAML would read as something else', () => {
  const namespaces = ['123', 'true', '1e3'];
  const [webhook] = render({ namespaces }).one('MutatingWebhookConfiguration').webhooks;
  assert.deepEqual(webhook.namespaceSelector.matchExpressions[1], {
    key: NAME,
    operator: 'In',
    values: namespaces,
  });
});

const IN_USE = [{ key: IDLE_LABEL, operator: 'DoesNotExist' }];

test('the fence fails open, and uses the names that the code does', () => {
  const policy = defaults.one('ValidatingAdmissionPolicy', FENCE_POLICY).spec;
  assert.equal(policy.failurePolicy, 'Ignore');
  assert.ok(JSON.stringify(policy.validations).includes(`'${LEAVING_ANNOTATION}'`));
  assert.ok(policy.matchConditions[0].expression.includes(`params.metadata.name == '${FENCE_NAME}'`));
  assert.deepEqual(defaults.one('ValidatingAdmissionPolicyBinding', FENCE_POLICY).spec, {
    policyName: FENCE_POLICY,
    validationActions: ['Deny'],
    // From Kubernetes 1.37, a name would cost every write a live read while the Fence is missing.
    paramRef: { selector: { matchExpressions: IN_USE }, parameterNotFoundAction: 'Allow' },
  });
});

test("the backup has the fence's rules, and reads the Namespace that the controller writes", () => {
  const [fence, backup] = [FENCE_POLICY, BACKUP_POLICY].map(
    (name) => defaults.one('ValidatingAdmissionPolicy', name).spec,
  );
  const rules = ({ failurePolicy, matchConstraints, validations }: any) => [
    failurePolicy,
    matchConstraints,
    validations.map(({ expression }: any) => expression),
  ];
  // Only entries that are proven are copied, so the backup needs no rule for the others.
  const [unproven, ...shared] = fence.validations;
  assert.equal(unproven.reason, 'Invalid');
  assert.deepEqual(rules(backup), rules({ ...fence, validations: shared }));
  assert.ok(backup.matchConditions[0].expression.includes(`'${BACKUP_PREFIX}'`));
  const { selector } = defaults.one('ValidatingAdmissionPolicyBinding', BACKUP_POLICY).spec.paramRef;
  assert.deepEqual(selector.matchExpressions, IN_USE);
  const name = selector.matchLabels['kubernetes.io/metadata.name'];
  assert.ok(defaults.container.args.includes(`--install-namespace=${name}`));
});

test('the gate has no parameter, and fails closed for labelled Leases alone', () => {
  const policy = defaults.one('ValidatingAdmissionPolicy', GATE_POLICY).spec;
  assert.deepEqual([policy.failurePolicy, policy.paramKind], ['Fail', undefined]);
  assert.partialDeepStrictEqual(policy.matchConstraints, {
    objectSelector: { matchExpressions: [{ key: 'lease-handoff.io/offered', operator: 'Exists' }] },
  });
  assert.deepEqual(
    policy.matchConstraints.resourceRules.map((rule: any) => [rule.operations, rule.resources]),
    [[['UPDATE'], ['leases']]],
  );
  assert.ok(policy.validations[0].expression.includes(`'${GATE_PROBE_ANNOTATION}'`));
});

test('fence.enabled: false leaves out the fence and its backup, and no other admission object', () => {
  const admission = (values: object) =>
    render(values).objects.filter(({ apiVersion }) => apiVersion.startsWith('admissionregistration'));
  assert.deepEqual(
    admission({ fence: { enabled: false } }),
    admission({}).filter(({ metadata }) => !metadata.name.startsWith('lease-handoff-fence')),
  );
});

test('webhook.kubeSystem: false keeps every entry out of kube-system, and no timeout is above 15 s', () => {
  const targets = [{ namespace: 'kube-system', selector: STATIC_TARGET.selector, election: 'enabled' }];
  const entries = (kubeSystem: boolean) =>
    render({ targets, webhook: { kubeSystem, timeoutSeconds: 30 } }).one('MutatingWebhookConfiguration')
      .webhooks;
  const labels = { 'kubernetes.io/metadata.name': 'kube-system' };
  assert.ok(
    entries(true).every((each) => selects(each.namespaceSelector, labels) && each.timeoutSeconds <= 15),
  );
  assert.ok(entries(false).every((each) => !selects(each.namespaceSelector, labels)));
});

test('an enabled target has a webhook entry only where its pods can get the hook', () => {
  const own = { namespace: NAMESPACE, selector: STATIC_TARGET.selector, election: 'enabled' };
  const everyPod = { namespace: '*', election: 'after-exit' };
  const targets = [own, { ...STATIC_TARGET, election: 'enabled' }, { ...own, namespace: 'a' }, everyPod];
  const names = render({ targets })
    .one('MutatingWebhookConfiguration')
    .webhooks.map(({ name }) => name);
  assert.deepEqual(
    names.filter((name) => name.startsWith('target-')),
    ['target-2.inject.lease-handoff.io'],
  );
});

test('preStop.enabled: false leaves no admission object and no certificate', () => {
  const { objects, pod, container } = render({ preStop: { enabled: false } });
  assert.deepEqual(
    objects.filter(({ apiVersion }) => /^(admissionregistration|cert-manager)/.test(apiVersion)),
    [],
  );
  assert.deepEqual(
    pod.spec.volumes.map((volume: any) => volume.name),
    ['config'],
  );
  assert.doesNotMatch(container.args.join(' '), /--tls-dir/);
});

test('a static target gets a webhook that only watches its deletes, and so a certificate', () => {
  const plain = { namespace: 'a', selector: {}, election: 'observe' };
  const { one, all } = render({ preStop: { enabled: false }, targets: [plain, STATIC_TARGET] });
  const [webhook, ...others] = one('ValidatingWebhookConfiguration').webhooks;
  assert.deepEqual(others, []);
  assert.partialDeepStrictEqual(webhook, {
    failurePolicy: 'Ignore',
    timeoutSeconds: 2,
    clientConfig: { service: { path: '/observe-delete' } },
    rules: [{ operations: ['DELETE'] }],
    namespaceSelector: { matchLabels: { [NAME]: 'kube-system' } },
    objectSelector: STATIC_TARGET.selector,
  });
  assert.equal(all('Certificate').length, 2);
  assert.deepEqual(all('MutatingWebhookConfiguration'), []);
  assert.deepEqual(defaults.all('ValidatingWebhookConfiguration'), []);
});

test('AKS is told to leave the selectors of both webhooks alone', () => {
  for (const tls of [{}, { certManager: false, caBundle: createCa(1).cert }]) {
    const { one } = render({ tls, targets: [STATIC_TARGET] });
    for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
      assert.equal(one(kind).metadata.annotations['admissions.enforcer/disabled'], 'true');
    }
  }
});

const [first, second] = [createCa(1), createCa(1)];
const bundle = first.cert + second.cert;

for (const [how, caBundle] of Object.entries({
  'as it is written': bundle,
  'with a byte order mark and CRLF': `\uFEFF${bundle.replaceAll('\n', '\r\n')}`,
  'with comments, and no line end between the two': `# old\n${first.cert.trim()}${second.cert}`,
})) {
  test(`without cert-manager, both webhooks get the CA bundle ${how}`, () => {
    const tls = { certManager: false, secretName: 'mine', caBundle };
    const { text, one, pod } = render({ tls, targets: [STATIC_TARGET] });
    for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
      assert.equal(atob(one(kind).webhooks[0].clientConfig.caBundle), bundle);
    }
    assert.equal(pod.spec.volumes[1].secret.secretName, 'mine');
    assert.doesNotMatch(text, /cert-manager\.io/);
  });
}

for (const [what, tls, message] of [
  ['no CA', { certManager: false }, /--set-file tls\.caBundle/],
  ['a CA in base64', { certManager: false, caBundle: btoa(bundle) }, /not base64 or a path/],
  ['a private key', { certManager: false, caBundle: first.cert + first.key }, /private key/],
  ['a CA beside cert-manager', { caBundle: bundle }, /tls\.certManager=false/],
  ["the CA's Secret for the leaf", { secretName: 'lease-handoff-ca' }, /tls\.secretName/],
] as const) {
  test(`${what} is refused`, () => assert.match(refusal({ tls }), message));
}
