import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { NAMESPACE, refusal, render, STATIC_TARGET } from './helm.ts';

const target = { namespace: 'a', selector: {}, election: 'observe' };
const selector = { matchLabels: { app: 'x' } };
const wide = { namespace: 'team-*', selector, election: 'pre-stop' };
const wake = { leases: 'a/node-*', apiVersion: 'example.com/v1', resource: 'widgets' };

test('the default config is one that serve accepts', () => {
  assert.partialDeepStrictEqual(parseConfig(render().config), { preStop: { enabled: true } });
});

test('every setting reaches serve as it was written', () => {
  const selector = { matchExpressions: [{ key: 'example.com/on', operator: 'In', values: ['no', '010'] }] };
  const values = {
    namespaces: ['a', 'kube-system', '12e45678', 'null'],
    configMapLocks: ['a'],
    targets: [
      STATIC_TARGET,
      { ...wide, name: 'team/a', wait: '1m30s', locks: 'configmap:x' },
      { ...wide, namespace: undefined, namespaceSelector: selector, wait: '10m' },
      {
        ...target,
        selector,
        locks: 'configmap:old, null/x-*,',
        container: 'c',
        onCrash: 'keep',
        clear: 'remove',
      },
    ],
    wake: [{ ...wake, namespace: 'b', selector }],
    preStop: { enabled: false },
    shim: { image: 'example.com/shim:1', pullPolicy: 'Never', pullSecrets: ['pull'] },
  };
  assert.deepEqual(parseConfig(render(values).config), parseConfig(JSON.stringify(values)));
});

test('lists that a values file leaves as a bare key count as empty', () => {
  const bare = { namespaces: null, configMapLocks: null, targets: null, wake: null, podLabels: null };
  assert.deepEqual(parseConfig(render(bare).config), parseConfig(render().config));
});

for (const [values, message] of [
  [{ namespaces: ['a,b'] }, /namespaces/],
  [{ namespaces: 'a' }, /namespaces/],
  [{ namespaces: ['b'], configMapLocks: ['a'] }, /configMapLocks\[0\]: the namespace a is not in namespaces/],
  [{ namespaces: ['b'], targets: [target] }, /targets\[0\]\.namespace: the namespace a/],
  [{ namespaces: ['a'], targets: [{ ...target, locks: 'x,b/y' }] }, /targets\[0\]\.locks: the namespace b/],
  [{ targets: [{ ...target, locks: 'configmap:x' }] }, /the namespace a is not in configMapLocks/],
  [{ targets: [{ ...target, locks: 'a/b/c' }] }, /locks/],
  [{ targets: [{ ...target, static: true }] }, /a static target must name its locks/],
  [{ targets: [{ ...target, election: 'prestop' }] }, /targets.0.+election.*one of .enabled/],
  [{ targets: [{ ...target, namespace: undefined }] }, /\.namespace: a target needs either namespace/],
  [{ targets: [{ ...target, namespace: null }] }, /targets.0.+namespace.*null/],
  [{ targets: [{ ...target, namespace: '' }] }, /targets.0.+namespace/],
  [{ targets: [{ ...wide, namespaceSelector: selector }] }, /\.namespace: a target needs either namespace/],
  [{ targets: [{ ...wide, namespace: "a') || ('" }] }, /namespace/],
  [{ targets: [{ ...wide, namespace: undefined, namespaceSelector: {} }] }, /\.namespaceSelector: is empty/],
  [{ targets: [{ ...wide, selector: undefined }] }, /\.selector: must require a label/],
  [{ targets: [{ namespace: '*', election: 'enabled' }] }, /\.selector: must require a label/],
  [{ targets: [{ ...target, election: 'pre-stop' }] }, /\.selector: must require a label/],
  [
    {
      targets: [
        {
          ...target,
          namespace: '*',
          selector: { matchExpressions: [{ key: 'k', operator: 'DoesNotExist' }] },
        },
      ],
    },
    /\.selector: must require a label/,
  ],
  [{ targets: [{ ...wide, wait: '10m1s' }] }, /\.wait: must be from 1s to 10m/],
  [{ targets: [{ ...wide, wait: '0s' }] }, /\.wait: must be from 1s to 10m/],
  [{ targets: [{ ...wide, wait: 90 }] }, /targets.0.+wait.*string/],
  [{ targets: [{ ...wide, election: 'observe', wait: '9s' }] }, /\.wait: needs election/],
  [{ targets: [{ ...STATIC_TARGET, namespace: 'kube-*' }] }, /a static target must name one namespace/],
  [{ targets: [STATIC_TARGET], webhook: { kubeSystem: false } }, /\.static: .* needs webhook.kubeSystem/],
  [{ targets: [{ ...STATIC_TARGET, wait: '9s' }] }, /a static pod cannot get the hook/],
  [{ targets: [{ ...target, lock: 'x' }] }, /lock/],
  [{ targets: [{ ...target, selector: { app: 'x' } }] }, /app/],
  [{ targets: [{ ...target, selector: { matchExpressions: [{ key: 'k', operator: 'In' }] } }] }, /values/],
  [{ namespaces: ['b'], wake: [wake] }, /wake\[0\]\.leases: the namespace a/],
  [{ wake: [{ ...wake, leases: 'node-*' }] }, /leases/],
  [{ wake: [{ ...wake, resource: '*' }] }, /resource/],
  [{ preStop: { enabled: 'false' } }, /enabled/],
] as const) {
  test(`the chart and serve both refuse ${JSON.stringify(values)}`, () => {
    assert.match(refusal(values), message);
    assert.throws(() => parseConfig(JSON.stringify(values)), message);
  });
}

for (const [values, message] of [
  [{ namespace: ['a'] }, /'namespace' not allowed/],
  [{ targets: [{ ...wide, namespace: NAMESPACE }] }, /the install's own namespace never get the hook/],
  [{ targets: [target, { ...wide, mode: 'x' }] }, /targets\/1'.*'mode' not allowed/],
  [{ targets: [{ ...wide, selector: { app: 'x' } }] }, /targets\/0\/selector'.*'app' not allowed/],
  [{ preStop: { enabled: null } }, /preStop.*missing property 'enabled'/],
  [{ image: { repo: 'x' } }, /'repo' not allowed/],
  [{ metrics: { serviceMonitor: { enable: true } } }, /'enable' not allowed/],
  [{ image: { tag: 1.1 } }, /image\/tag.*want string/],
  [{ registry: 'oci://example.com/a' }, /registry: takes no scheme/],
  [{ registry: 'user@example.com/a' }, /registry: takes no user, tag or digest/],
  [{ image: { registry: 'example.com:5000/a:v1' } }, /image.registry: takes no user, tag or digest/],
  [{ registry: 'example.com/Team' }, /registry: its path must be in lower case/],
  [{ shim: { image: 'example.com/Shim:1' } }, /shim.image: its path must be in lower case/],
  [{ port: 8080 }, /port: must differ from healthPort/],
  [{ hostNetwork: true }, /10250 is the kubelet's/],
  [{ resources: { limits: { memory: '256m' } } }, /at least 160Mi/],
  [
    { namespaces: ['a'], wake: [{ ...wake, apiVersion: 'v1', resource: 'pods' }] },
    /rights on pods elsewhere/,
  ],
] as const) {
  test(`the chart refuses ${JSON.stringify(values)}`, () => assert.match(refusal(values), message));
}

test('a cluster without ValidatingAdmissionPolicy is refused, and a vendor suffix is not', () => {
  assert.match(refusal({}, '--kube-version=1.29.9'), /kubeVersion/);
  assert.deepEqual(render({}, '--kube-version=1.30.2-eks-1552ad0').objects, render().objects);
});
