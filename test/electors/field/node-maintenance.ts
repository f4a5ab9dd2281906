/** A controller that waits for a medik8s node Lease without watching it. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { appImage } from '../../apps/images.ts';
import {
  api,
  labTest,
  path,
  pathOf,
  sleep,
  until,
  type ElectorOptions,
  type Json,
  type Scene,
} from '../../lab/index.ts';
import { stop } from '../pair.ts';
import { exitReport, LockTimeline, logged, measure, SLACK, UNTIL_EXPIRY } from '../timeline.ts';

const GROUP = 'nodemaintenance.medik8s.io';
const RESOURCE = 'nodemaintenances';
/** The back-off doubles from 5 ms, so after this many tries the next is 82 s away. */
const TRIES = 15;
const BACK_OFF = 0.005 * 2 ** (TRIES - 1);

const DEFINITION = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${RESOURCE}.${GROUP}` },
  spec: {
    group: GROUP,
    scope: 'Cluster',
    names: { kind: 'NodeMaintenance', plural: RESOURCE },
    versions: [
      { name: 'v1beta1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
    ],
  },
};

function rightsToWatch(name: string, account: { namespace: string; name: string }): Json[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const roleRef = { apiGroup, kind: 'ClusterRole', name };
  return [
    {
      ...common,
      kind: 'ClusterRole',
      rules: [{ apiGroups: [GROUP], resources: [RESOURCE], verbs: ['list', 'watch'] }],
    },
    { ...common, kind: 'ClusterRoleBinding', roleRef, subjects: [{ kind: 'ServiceAccount', ...account }] },
  ];
}

/** Has the waiter back off behind a health check's Lease, then deletes that Lease and waits for it to act. */
async function waitAndDelete(scene: Scene, node: string, labels: Json, options: ElectorOptions = {}) {
  const { deploy, defer, history, namespace } = scene;
  const name = 'node-maintenance';
  const lease = `node-${node}`;
  await api.apply(DEFINITION);
  const maintenance = {
    apiVersion: `${GROUP}/v1beta1`,
    kind: 'NodeMaintenance',
    metadata: { name: node, labels },
  };
  for (const object of [maintenance, ...rightsToWatch(`maintain-${node}`, { namespace, name })]) {
    await until(`the ${object.kind} to be accepted`, () => api.apply(object));
    defer(() => api.delete(pathOf(object)));
  }
  await api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace, name: lease },
    spec: { holderIdentity: 'NodeHealthCheck-workers', leaseDurationSeconds: 3600 },
  });

  const image = await appImage('controller-runtime');
  const operator = await deploy({ name, kind: 'Pod', image, args: [`--maintain=${node}`], ...options });
  const [pod] = await operator.ready();
  await until('a long back-off', () => history.logged(pod, 'blocked').length >= TRIES, UNTIL_EXPIRY);
  const deleted = { at: Date.now() };
  await api.delete(path('leases', namespace, lease));
  const acted = await logged(history, pod, 'maintaining');
  const report = (t: TestContext, bounds: Json): void =>
    measure(t, 'deletion to action', [deleted, acted], bounds);
  return { pod, lock: new LockTimeline(history, 'Lease', lease), report };
}

export function nodeMaintenance(): void {
  labTest('without: the waiter sleeps out its back-off', async (scene, t) => {
    const { report } = await waitAndDelete(scene, 'worker-1', {});
    report(t, { atLeast: BACK_OFF - SLACK });
  });

  labTest(
    'with a wake rule: it acts at once, and the Lease is never written',
    { namespace: 'medik8s-leases' },
    async (scene, t) => {
      // The pod has the name that it writes as the holder, and claims the Lease: any other would be released.
      const enrolled = { mode: 'after-exit', annotations: { locks: 'node-*' } };
      const { pod, lock, report } = await waitAndDelete(scene, 'worker-2', { wake: 'true' }, enrolled);
      report(t, { atMost: SLACK });

      await stop(pod);
      await exitReport(scene.history, pod);
      await sleep(5000); // A release would come within 1 s.
      await scene.history.catchUp('leases');
      assert.deepEqual(
        lock.states().map(({ type, holder }) => `${type} ${holder}`),
        ['ADDED NodeHealthCheck-workers', 'DELETED NodeHealthCheck-workers', 'ADDED node-maintenance'],
      );
    },
  );
}
