import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { planInjection } from '../../../src/inject/rules/plan.ts';
import { outsideCredentials } from '../../../src/model/outside-api.ts';
import { injectManifest } from '../../../src/cli/inject/inject.ts';
import { container, pod, SHIM, TOKEN_MOUNT, TOKEN_VOLUME } from './pods.ts';

const app = (fields: object) => pod({ containers: [container('app', fields)] });
const mounting = (volume: object) =>
  pod({
    containers: [container('app', { volumeMounts: [TOKEN_MOUNT, { name: 'v', mountPath: '/v' }] })],
    volumes: [TOKEN_VOLUME, { name: 'v', ...volume }],
  });
const projecting = (audience: string) =>
  mounting({ projected: { sources: [{ serviceAccountToken: { audience } }] } });
const plan = (input: any) => planInjection(input, { shim: SHIM });
const byInject = (input: object) =>
  injectManifest(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', ...input }), { shim: SHIM }).warnings;

describe('the webhook, inject and status see the same credentials', () => {
  const cases: [input: any, sign?: string][] = [
    [app({ args: ['--csi-address=/csi.sock'] }), '--csi-address'],
    [app({ args: ['-cloud-provider', 'aws'] }), '-cloud-provider'],
    [app({ args: ['--use-service-account-credentials'] }), '--use-service-account-credentials'],
    [app({ command: ['sh', '-c', 'exec app --kubeconfig /etc/config'] }), '--kubeconfig'],
    [app({ args: ['--target-kubeconfig=/etc/config'] }), '--target-kubeconfig'],
    [app({ env: [{ name: 'AWS_ROLE_ARN', value: 'role' }] }), 'AWS_ROLE_ARN'],
    [app({ env: [{ name: 'KUBECONFIG', value: '/etc/config' }] }), 'KUBECONFIG'],
    [projecting('sts.amazonaws.com'), "a cloud's projected token"],
    [projecting('api://AzureADTokenExchange'), "a cloud's projected token"],
    [projecting('project.svc.id.goog'), "a cloud's projected token"],
    [mounting({ secret: { secretName: 'robot-token-x2k9q' } }), 'a token from a Secret'],
    [
      mounting({ projected: { sources: [{ secret: { name: 'a', items: [{ key: 'token' }] } }] } }),
      'a token from a Secret',
    ],
    [mounting({ secret: { secretName: 'hub-kubeconfig' } }), 'a kubeconfig from a Secret'],

    [app({ args: ['--use-service-account-credentials=false', '--kubeconfig=', '--kubeconfig-qps=5'] })],
    [app({ args: ['--authentication-kubeconfig=/a', '--authorization-kubeconfig=/a'] })],
    [app({ command: null, args: [null, 80], env: [{ name: 'KUBECONFIG', value: '' }] })],
    [projecting('istio-ca')],
    [mounting({ secret: { secretName: 'serving-cert', items: null } })],
    [pod({ volumes: [TOKEN_VOLUME, { name: 'unmounted', secret: { secretName: 'token' } }] })],
  ];
  for (const [i, [input, sign]] of cases.entries()) {
    test(`case ${i}: ${sign ?? 'none'}`, () => {
      const expected = sign ? [{ reason: 'outside-credentials', detail: `it has ${sign}` }] : [];
      assert.deepEqual([plan(input).findings, outsideCredentials(input)], [expected, expected]);
      assert.deepEqual(
        byInject(input).map(({ message }) => /\(it has (.*)\)/.exec(message)?.[1]),
        sign ? [sign] : [],
      );
      assert.notDeepEqual(plan(input).patch, []);
    });
  }

  test('which are no concern of after-exit', () => {
    const input = pod(cases[0][0].spec, { 'lease-handoff.io/wait': '1m' }, 'after-exit');
    assert.deepEqual(plan(input).findings, []);
  });
});

describe('a hook that can never release', () => {
  const futile = (input: object) =>
    plan(input).findings.find(({ reason }) => reason === 'hook-futile')?.detail;
  const locks = (list: string, more = {}) => ({ 'lease-handoff.io/locks': list, ...more });

  test('beside a lock that is no Lease', () => {
    assert.equal(futile(pod({}, locks('a,configmap:b'))), 'ConfigMap b is no Lease');
    assert.ok(futile(pod({}, locks('configmap:b', { 'lease-handoff.io/wait': '1m' }), 'after-exit')));
    assert.equal(futile(pod({}, locks('endpoints:b'))), 'Endpoints b is no Lease');
    assert.equal(futile(pod({}, locks('a,b'))), undefined);
    assert.equal(futile(pod({}, locks('configmap:b'), 'after-exit')), undefined);
  });

  test('in a sidecar, while the app has only a token from a Secret', () => {
    const spec = {
      containers: [
        container('app', { volumeMounts: [{ ...TOKEN_MOUNT, name: 'legacy' }] }),
        container('sidecar'),
      ],
      volumes: [TOKEN_VOLUME, { name: 'legacy', secret: { secretName: 'legacy' } }],
    };
    assert.match(futile(pod(spec)), /^if app elects/);
    assert.match(futile(pod(spec, locks('a@sidecar,b@app'))), /^b@app names no container with/);
    assert.equal(futile(pod(spec, locks('a@sidecar'))), undefined);
    assert.match(byInject(pod(spec))[0].message, /\[hook-futile\]/);
    assert.equal(futile(pod(spec, { 'lease-handoff.io/container': 'sidecar' })), undefined);
  });
});

test('a sign earns no warning once the annotation or the target has the last word', () => {
  const onHost = pod({ hostPID: true });
  const annotated = (value) => ({
    ...onHost,
    metadata: { ...onHost.metadata, annotations: { 'lease-handoff.io/acts-outside-api': value } },
  });
  assert.match(JSON.stringify(byInject(onHost)), /acts-outside-api/);
  assert.deepEqual([byInject(annotated('false')), byInject(annotated('true'))], [[], []]);
  const settings = { mode: 'pre-stop', onCrash: 'release', actsOutsideApi: false } as const;
  const target = { selector: {}, static: false, settings };
  assert.deepEqual(planInjection(onHost, { shim: SHIM, target }).findings, []);
});
