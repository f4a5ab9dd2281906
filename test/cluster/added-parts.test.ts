/** What injection adds must pass wherever the app's own container passes. Every pod here is a dry run. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { planInjection } from '../../src/inject/rules/plan.ts';
import { isInjected } from '../../src/model/pods.ts';
import { checkImageVolume } from '../../src/cli/check/checks/image-volume.ts';
import { connect } from '../../src/cluster/client/connect.ts';
import { api, enforcePolicy, labPath, labTest, pathOf, until } from '../lab/index.ts';
import { patched } from '../unit/inject/pods.ts';

const podOf = (namespace: string, app: object, spec = {}, mode = 'pre-stop'): any => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { generateName: 'dry-', namespace, labels: { 'lease-handoff.io/election': mode } },
  spec: { containers: [{ name: 'app', image: 'app', ...app }], ...spec },
});
const admit = (pod: object) => api.create(pod, '?dryRun=All');

/** Waits until a rule is in force, by a pod that breaks it. */
const refuses = (pod: object, words: string) =>
  until(`a refusal with "${words}"`, () =>
    admit(pod).then(
      () => false,
      ({ message }) => message.includes(words),
    ),
  );

const create = (namespace: string, kind: string, spec: object) =>
  api.create({ apiVersion: 'v1', kind, metadata: { name: 'strict', namespace }, spec });

const every = (test: string) =>
  `(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, ${test})`;
const context = (securityContext: object) => ({ securityContext });

/** A rule, a container that meets it, and a container and pod spec that break it. */
const RULES: Record<string, [expression: string, good: object, bad: object, badSpec?: object]> = {
  'every emptyDir has a sizeLimit': [
    'object.spec.volumes.all(v, !has(v.emptyDir) || has(v.emptyDir.sizeLimit))',
    {},
    {},
    { volumes: [{ name: 'scratch', emptyDir: {} }] },
  ],
  'every container names its user and group': [
    every(
      'c.?securityContext.?runAsUser.orValue(0) > 999 && c.?securityContext.?runAsGroup.orValue(0) > 999',
    ),
    context({ runAsUser: 1234, runAsGroup: 1234 }),
    {},
  ],
  "no container has a seccomp profile, as under OpenShift's anyuid": [
    every('!c.?securityContext.?seccompProfile.hasValue()'),
    {},
    context({ seccompProfile: { type: 'RuntimeDefault' } }),
  ],
};

describe('an injected pod is admitted', { concurrency: true }, () => {
  for (const [rule, [expression, good, bad, badSpec]] of Object.entries(RULES)) {
    labTest(`where ${rule}`, async ({ namespace, defer }) => {
      await enforcePolicy(defer, namespace, {
        matchConstraints: {
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
          resourceRules: [
            { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
          ],
        },
        validations: [{ expression, message: rule }],
      });
      await refuses(podOf(namespace, bad, badSpec, 'disabled'), rule);
      assert.ok(isInjected((await admit(podOf(namespace, good))).spec));
    });
  }

  labTest(
    "under a quota on ephemeral storage that the LimitRange's default exceeds",
    async ({ namespace }) => {
      await create(namespace, 'LimitRange', {
        limits: [{ type: 'Container', default: { 'ephemeral-storage': '1Gi' } }],
      });
      await create(namespace, 'ResourceQuota', { hard: { 'limits.ephemeral-storage': '500Mi' } });
      await refuses(podOf(namespace, {}, {}, 'disabled'), 'exceeded quota');
      const { spec } = await admit(
        podOf(namespace, { resources: { limits: { 'ephemeral-storage': '50Mi' } } }),
      );
      assert.ok(isInjected(spec));
    },
  );
});

labTest(
  'an API server that drops image volumes fails check, and costs no pod its own preStop',
  async ({ namespace }, t) => {
    const shim = { image: 'shim', delivery: 'image-volume' } as const;
    const store = async (app: object) => {
      const pod = podOf(namespace, app);
      const injected = patched(pod, planInjection(pod, { shim, offline: true }).patch);
      // Without the label, the lab's webhook does not add its init container to what 1.30 has made an emptyDir.
      delete injected.metadata.labels;
      return (await until('the pod to be admitted', () => admit(injected))).spec;
    };
    const probe = await store({});
    if (probe.volumes.some(({ image }) => image)) return t.skip('this API server keeps image volumes');
    const verdict = await checkImageVolume(connect({ kubeconfig: labPath('admin.conf') }), probe);
    assert.match(`${verdict.result}: ${verdict.message}`, /^failed: the API server drops image volumes/);

    const { containers, initContainers } = await store({
      lifecycle: { preStop: { exec: { command: ['flush'] } } },
    });
    for (const { volumeMounts } of [containers[0], initContainers[0]]) {
      assert.ok(volumeMounts.some(({ name }) => name === 'lease-handoff-shim'));
    }
  },
);

labTest(
  'the init container asks for what the copy needs, or for the least that is allowed',
  async ({ namespace }) => {
    const asksFor = (requests: object) =>
      until(`requests of ${JSON.stringify(requests)}`, async () => {
        const { spec, status } = await admit(
          podOf(namespace, { resources: { limits: { cpu: '2', memory: '4Gi' } } }),
        );
        assert.deepEqual(
          [spec.initContainers[0].resources.requests, status.qosClass],
          [requests, 'Guaranteed'],
        );
        return true;
      });
    await asksFor({ cpu: '200m', memory: '32Mi' });
    const range = await create(namespace, 'LimitRange', {
      limits: [{ type: 'Container', min: { memory: '1Gi' } }],
    });
    await asksFor({ cpu: '200m', memory: '1Gi' });
    await api.delete(pathOf(range));
    await asksFor({ cpu: '200m', memory: '32Mi' });
  },
);
