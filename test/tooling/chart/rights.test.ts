import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { installerActions } from '../../../src/cli/check/checks/rights.ts';
import { neededRights } from '../../../src/cli/check/needed-rights.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { NAMESPACE, render, ROOT } from './helm.ts';

const CONTROLLER = `${NAMESPACE}/lease-handoff`;
const selector = { matchLabels: { a: 'b' } };

/** What the bindings give a subject, for each resource. The namespace * is the whole cluster. */
function grants(values: object, subject: string): any[] {
  const { all } = render(values);
  return [...all('ClusterRoleBinding'), ...all('RoleBinding')]
    .filter(({ subjects }) =>
      subjects.some((s: any) => [s.namespace ?? [], s.name].flat().join('/') === subject),
    )
    .flatMap(({ metadata: { namespace }, roleRef }) =>
      all(roleRef.kind)
        .find(({ metadata }) => metadata.name === roleRef.name && metadata.namespace === namespace)
        .rules.flatMap(({ apiGroups, resources, resourceNames: names = [], verbs }: any) =>
          resources.map((resource: string) => ({
            namespace: namespace ?? '*',
            apiGroups,
            resource,
            names,
            verbs,
          })),
        ),
    );
}

/** Each as `namespace resource[/name] verbs`. */
function rights(values: object, subject = CONTROLLER): string[] {
  return grants(values, subject)
    .map(({ namespace, apiGroups, resource, names, verbs }) => {
      const what = [[resource, ...apiGroups].filter(Boolean).join('.'), ...names].join('/');
      return `${namespace} ${what} ${verbs}`;
    })
    .sort();
}

const RECORDS = [
  '* leaders.lease-handoff.io get,list,watch,create,patch,delete',
  '* handoverhistories.lease-handoff.io get,list,create,patch,delete',
  '* subjectaccessreviews.authorization.k8s.io create',
  `${NAMESPACE} configmaps/lease-handoff list,watch`,
  `${NAMESPACE} events create`,
  // For the finalizers.
  '* *.lease-handoff.io get,list',
  '* namespaces list',
  '* fences.lease-handoff.io/default patch',
  `* namespaces/${NAMESPACE} get,patch`,
  '* serviceaccounts/lease-handoff get,patch',
  ...['validatingadmissionpolicies', 'validatingadmissionpolicybindings'].map(
    (kind) =>
      `* ${kind}.admissionregistration.k8s.io/lease-handoff-fence/lease-handoff-fence-backup/lease-handoff-gate get,patch`,
  ),
  ...['clusterroles', 'clusterrolebindings'].map(
    (kind) => `* ${kind}.rbac.authorization.k8s.io/lease-handoff-elections/lease-handoff-removal get,patch`,
  ),
  ...['roles', 'rolebindings'].map(
    (kind) => `* ${kind}.rbac.authorization.k8s.io/lease-handoff-elections list,patch`,
  ),
];
const FENCE = [
  '* endpointslices.discovery.k8s.io/kubernetes list,watch',
  '* nodes get',
  '* nodes list',
  '* stepdowns.lease-handoff.io list,watch,create,delete',
  '* fences.lease-handoff.io create',
  '* fences.lease-handoff.io/default get,list,watch,patch',
  `* namespaces/${NAMESPACE} get,list,watch,patch`,
  '* userextras/authentication.kubernetes.io/pod-uid.authentication.k8s.io impersonate',
  `${NAMESPACE} serviceaccounts/lease-handoff-proof impersonate`,
  '* validatingadmissionpolicies.admissionregistration.k8s.io/lease-handoff-fence/lease-handoff-fence-backup/lease-handoff-gate list,watch',
  '* validatingadmissionpolicybindings.admissionregistration.k8s.io/lease-handoff-fence/lease-handoff-fence-backup/lease-handoff-gate list,watch',
];
const elections = (namespace: string) => [
  `${namespace} configmaps get`,
  `${namespace} endpoints get`,
  `${namespace} events create`,
  `${namespace} limitranges list,watch`,
  `${namespace} deployments.apps get`,
  `${namespace} replicasets.apps get`,
  `${namespace} namespaces get`,
  `${namespace} leases.coordination.k8s.io get,list,watch,patch`,
  `${namespace} pods get,list,watch`,
  `${namespace} pods delete`,
];
const defaults = rights({});

test('by default, the controller has these rights and no other', () => {
  assert.deepEqual(defaults, [...RECORDS, ...FENCE, ...elections('*')].sort());
});

test('with namespaces, it has no right on pods, Leases or ConfigMaps elsewhere, but for its own settings', () => {
  assert.deepEqual(
    rights({ namespaces: ['a', '123', 'a'], configMapLocks: ['a'] }),
    [
      ...RECORDS,
      ...FENCE,
      ...elections('a'),
      ...elections('123'),
      'a configmaps get,list,watch,patch',
      'kube-node-lease leases.coordination.k8s.io list',
    ].sort(),
  );
});

test('a namespaceSelector adds the right to watch the namespaces that the install covers', () => {
  const targets = [{ namespaceSelector: selector, selector, election: 'observe' }];
  assert.deepEqual(rights({ targets }), [...defaults, '* namespaces list,watch'].sort());
  const namespaces = ['a', '123'];
  assert.deepEqual(
    rights({ targets, namespaces }),
    [...rights({ namespaces }), '* namespaces/a/123 list,watch'].sort(),
  );
});

test('each wake rule adds list and patch on its resource alone', () => {
  const wake = [
    { leases: 'a/*', apiVersion: 'example.com/v1', resource: 'widgets' },
    { leases: 'a/*', apiVersion: 'v1', resource: 'services', namespace: 'b' },
  ];
  assert.deepEqual(
    rights({ wake }),
    [...defaults, '* widgets.example.com list,patch', 'b services list,patch'].sort(),
  );
});

test('service accounts may get a Leader, and watch the Fence as an aggregated API server must', () => {
  assert.deepEqual(rights({}, 'system:serviceaccounts'), [
    '* fences.lease-handoff.io list,watch',
    '* leaders.lease-handoff.io get',
  ]);
});

test('the proof account may patch one ConfigMap, which can hold no data', () => {
  assert.deepEqual(rights({}, `${CONTROLLER}-proof`), [`${NAMESPACE} configmaps/lease-handoff-proof patch`]);
  const { immutable, data } = render().one('ConfigMap', 'lease-handoff-proof');
  assert.deepEqual([immutable, data], [true, undefined]);
});

test('preStop.enabled: false drops the rights of the fence and of the hook', () => {
  const values = { preStop: { enabled: false } };
  const kept = elections('*').filter((right) => !/limitranges|pods delete/.test(right));
  assert.deepEqual(rights(values), [...RECORDS, ...kept].sort());
  assert.deepEqual(rights(values, 'system:serviceaccounts'), []);
  assert.deepEqual(rights(values, `${CONTROLLER}-proof`), []);
});

test('fence.enabled: false drops the right to impersonate, and keeps what a wait needs', () => {
  const values = { fence: { enabled: false } };
  const dropped = defaults.filter((right) => !rights(values).includes(right));
  assert.deepEqual(
    dropped.filter((right) => !/ (fences|namespaces|endpointslices)\b| impersonate$/.test(right)),
    [],
  );
  assert.doesNotMatch(render(values).text, /impersonate|lease-handoff-proof/);
  assert.deepEqual(rights(values, 'system:serviceaccounts'), ['* leaders.lease-handoff.io get']);
});

const everything = {
  configMapLocks: ['a'],
  endpointsLocks: ['b'],
  targets: [{ namespaceSelector: selector, selector, election: 'observe' }],
  wake: [
    { leases: 'a/*', apiVersion: 'example.com/v1', resource: 'widgets' },
    { leases: 'a/*', apiVersion: 'v1', resource: 'services', namespace: 'b' },
  ],
};

for (const [title, values] of Object.entries({
  'the defaults': {},
  'every feature': everything,
  'a list of namespaces': { ...everything, namespaces: ['a', 'b'], replacePods: false },
  'a list of namespaces, and lost nodes': { namespaces: ['a'] },
  'no fence': { fence: { enabled: false } },
  'no pre-stop': { preStop: { enabled: false } },
})) {
  test(`check asks for just the rights that the chart grants, with ${title}`, () => {
    const install = { namespace: NAMESPACE, config: parseConfig(render(values).config) };
    const subjects = [
      ['controller', CONTROLLER],
      ['everyone', 'system:serviceaccounts'],
    ] as const;
    for (const [subject, name] of subjects) {
      const asked = neededRights(install, subject).map(({ action }) => {
        const { namespace = '*', group, resource, subresource, name = '*', verb } = action;
        return [namespace, group, subresource ? `${resource}/${subresource}` : resource, name, verb].join(
          ' ',
        );
      });
      const granted = grants(values, name).flatMap(({ namespace, apiGroups, resource, names, verbs }) =>
        (names.length > 0 ? names : ['*']).flatMap((name: string) =>
          verbs.map((verb: string) => [namespace, apiGroups, resource, name, verb].join(' ')),
        ),
      );
      // These two are granted everywhere, and used in one namespace.
      const used = granted.map((right) =>
        right
          .replace(/^\*(?= discovery.k8s.io endpointslices )/, 'default')
          .replace(/^\*(?= +serviceaccounts lease-handoff )/, NAMESPACE),
      );
      assert.deepEqual(new Set(asked), new Set(used));
    }
  });
}

test("check --pre asks about each built-in kind of the chart, and about Helm's Secret", () => {
  const builtIn = render().objects.filter(({ apiVersion }) => !apiVersion.startsWith('cert-manager.io/'));
  const resources = builtIn.map(({ kind }) => `${kind.toLowerCase().replace(/y$/, 'ie')}s`);
  assert.deepEqual(
    new Set(installerActions(NAMESPACE).map(({ resource }) => resource)),
    new Set([...resources, 'secrets']),
  );
});

test('docs/security.md has a row for each right', () => {
  const rows = readFileSync(join(ROOT, 'docs/security.md'), 'utf8')
    .split('\n')
    .map((line) => line.split('|').map((cell) => cell.trim()));
  for (const right of rights({ configMapLocks: ['a'] })) {
    const [, resource, verbs] = /^\S+ ([\w*]+)\S* (\S+)$/.exec(right)!;
    const listed = ([, what = '', how]: string[]) =>
      what.includes(`\`${resource}\``) && how === verbs.replaceAll(',', ', ');
    assert.ok(rows.some(listed), right);
  }
});
