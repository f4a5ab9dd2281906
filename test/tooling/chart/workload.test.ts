import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DEFAULT_IMAGE } from '../../../src/version.ts';
import { MONITORING, NAMESPACE, render, STATIC_TARGET } from './helm.ts';

const defaults = render();

test('two replicas are spread, and drained and upgraded one at a time', () => {
  const { spec } = defaults.one('Deployment');
  assert.equal(spec.replicas, 2);
  assert.deepEqual(spec.strategy.rollingUpdate, { maxSurge: 1, maxUnavailable: 0 });
  const spread = defaults.pod.spec.topologySpreadConstraints;
  assert.deepEqual(
    spread.map((c: any) => [c.topologyKey, c.labelSelector]),
    [
      ['kubernetes.io/hostname', spec.selector],
      ['topology.kubernetes.io/zone', spec.selector],
    ],
  );
  const budget = defaults.one('PodDisruptionBudget').spec;
  assert.deepEqual([budget.maxUnavailable, budget.selector], [1, spec.selector]);
});

test('the pod meets restricted Pod Security with no fixed UID', () => {
  assert.deepEqual(defaults.pod.spec.securityContext, {
    runAsNonRoot: true,
    seccompProfile: { type: 'RuntimeDefault' },
  });
  assert.deepEqual(defaults.container.securityContext, {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ['ALL'] },
  });
  assert.deepEqual(defaults.pod.spec.nodeSelector, { 'kubernetes.io/os': 'linux' });
});

test('cpu and memory have requests and limits', () => {
  const { requests, limits } = defaults.container.resources;
  for (const amounts of [requests, limits]) assert.deepEqual(Object.keys(amounts), ['cpu', 'memory']);
});

for (const [memory, heap] of [
  ['256Mi', 144],
  ['1Gi', 720],
  ['0.5Gi', 336],
  ['500M', 309],
  [268435456, 144],
  [null, undefined],
] as const) {
  test(`a memory limit of ${memory} gives a heap of ${heap ?? 'any number of'} MiB`, () => {
    const [{ value }] = render({ resources: { limits: { memory } } }).container.env;
    assert.equal(/--max-old-space-size=(\d+)/.exec(value)?.[1], heap?.toString());
  });
}

test('it listens on 10250, which a private GKE control plane reaches', () => {
  assert.ok(defaults.container.args.includes('--port=10250'));
  assert.deepEqual(defaults.container.ports[0], { name: 'https', containerPort: 10250 });
  assert.deepEqual(defaults.one('Service').spec.ports[0], { name: 'https', port: 443, targetPort: 'https' });
});

test("by default, the controller and the shim come from this version's images", () => {
  assert.equal(defaults.container.image, DEFAULT_IMAGE);
  assert.equal(JSON.parse(defaults.config).shim.image, `${DEFAULT_IMAGE}-shim`);
  const { container, config } = render({ registry: 'example.com/team/' });
  assert.equal(container.image, `example.com/team/${DEFAULT_IMAGE}`);
  assert.equal(JSON.parse(config).shim.image, `${container.image}-shim`);
});

test("values that name only the controller's image never send pods to another, which may not exist", () => {
  for (const image of [
    { registry: 'mirror.example.com' },
    { repository: 'ours' },
    { tag: '0.2.0' },
    { digest: `sha256:${'0'.repeat(64)}` },
    { pullPolicy: 'Never' },
  ]) {
    const { container, config } = render({ registry: 'example.com', image });
    assert.equal(JSON.parse(config).shim.image, container.image);
  }
});

test('a replica serves only once the small image that the chart assumes has been pulled', () => {
  const { resources, securityContext } = defaults.container;
  const image = JSON.parse(defaults.config).shim.image;
  assert.partialDeepStrictEqual(defaults.pod.spec.initContainers, [{ image, resources, securityContext }]);
  // The controller may have no pull secret for an image that the user named.
  for (const values of [
    { shim: { image: 'ours' } },
    { image: { tag: 'v2' } },
    { preStop: { enabled: false } },
  ]) {
    assert.equal(render(values).pod.spec.initContainers, undefined);
  }
});

test("the shim's own image and its delivery reach the config", () => {
  const shim = { image: 'example.com/shim:1', delivery: 'image-volume' };
  assert.partialDeepStrictEqual(JSON.parse(render({ shim, image: { tag: 'v2' } }).config).shim, shim);
});

test('auto is the default delivery, and is left out for replicas that do not know it', () => {
  const deliveryOf = (shim: object) => JSON.parse(render({ shim }).config).shim.delivery;
  assert.deepEqual(
    [deliveryOf({}), deliveryOf({ delivery: 'init-container' })],
    [undefined, 'init-container'],
  );
});

test("a registry's host may have capitals, and its trailing slashes are cut", () => {
  const { container } = render({ registry: 'Example.com:5000//', shim: { image: 'Example.com/a:RC1' } });
  assert.match(container.image, /^Example.com:5000\/lease-handoff:/);
});

test('the registry, tag and digest apply to the shim as well', () => {
  const digest = `sha256:${'0'.repeat(64)}`;
  const { container, config } = render({ image: { registry: 'example.com:5000/team/', tag: 'v2', digest } });
  assert.equal(container.image, `example.com:5000/team/lease-handoff:v2@${digest}`);
  assert.equal(JSON.parse(config).shim.image, container.image);
});

test('pull secrets, tolerations, priority and affinity reach the pod', () => {
  const values = {
    imagePullSecrets: [{ name: 'pull' }],
    tolerations: [{ key: 'CriticalAddonsOnly', operator: 'Exists' }],
    priorityClassName: 'system-cluster-critical',
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [] } },
  };
  assert.partialDeepStrictEqual(render(values).pod.spec, values);
});

test('hostNetwork takes its ports from the values, and upgrades without a spare node', () => {
  const { one, pod, container } = render({ hostNetwork: true, port: 10260, healthPort: 10261 });
  assert.partialDeepStrictEqual(pod.spec, { hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
  assert.partialDeepStrictEqual(container.args, ['--port=10260', '--health-port=10261']);
  assert.partialDeepStrictEqual(container.ports, [{ containerPort: 10260 }, { containerPort: 10261 }]);
  assert.equal(one('Deployment').spec.strategy.rollingUpdate.maxSurge, 0);
});

test('replicas: 0 is rendered, since that turns it off', () => {
  assert.equal(render({ replicas: 0 }).one('Deployment').spec.replicas, 0);
});

test('the controller is told which ConfigMap to follow', () => {
  assert.ok(defaults.container.args.includes(`--config-map=${defaults.one('ConfigMap').metadata.name}`));
});

test('a changed config rolls the pods', () => {
  const changed = render({ namespaces: ['a'] }).pod.metadata.annotations;
  assert.notEqual(changed['checksum/config'], defaults.pod.metadata.annotations['checksum/config']);
});

test('pod labels are added, but cannot take the pods out of their selector', () => {
  const { labels } = render({ podLabels: { team: '1', 'app.kubernetes.io/name': 'other' } }).pod.metadata;
  assert.partialDeepStrictEqual(labels, { team: '1', 'app.kubernetes.io/name': 'lease-handoff' });
});

test("every object is labelled, and every namespaced one is in the release's namespace", () => {
  const clusterScoped = /^(Cluster|CustomResource|Validating|Mutating)/;
  for (const { kind, metadata } of render({ ...MONITORING, targets: [STATIC_TARGET] }).objects) {
    assert.equal(metadata.labels['app.kubernetes.io/name'], 'lease-handoff', kind);
    assert.equal(metadata.namespace, clusterScoped.test(kind) ? undefined : NAMESPACE, kind);
  }
});
