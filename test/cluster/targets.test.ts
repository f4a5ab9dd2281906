/** What the install's values enrol: see targets.values.yaml. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { isInjected, waitOf } from '../../src/model/pods.ts';
import {
  api,
  assertHandedOverByOffer,
  assertNotReleased,
  assertReleasedAfterExit,
  assertReleasedBeforeSigterm,
  deletePod,
  enforcePolicy,
  labTest,
  parseMetrics,
  path,
  pathOf,
  PRODUCT,
  reported,
  reportOfExit,
  until,
} from '../lab/index.ts';

const RECORD = 'control-plane.alpha.kubernetes.io/leader';
const ELECTION = 'lease-handoff.io/election';
const WOKEN = 'lease-handoff.io/woken';

/** Has the API server refuse the kubelet's reports on the pods of this one's namespace. */
async function freezeStatus({ defer }, pod) {
  const name = pod.metadata.namespace;
  const matchConstraints = {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    resourceRules: [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/status'] },
    ],
  };
  await enforcePolicy(defer, name, { matchConstraints, validations: [{ expression: 'false' }] });
  const status = `${path('pods', name, pod.metadata.name)}/status?dryRun=All`;
  await until('a refusal', () =>
    assert.rejects(api.patch(status, { status: { message: 'probe' } }), /denied request/).then(() => true),
  );
}

describe('the install values', { concurrency: true }, () => {
  labTest('a target enrols a pod with no label', { namespace: 'unlabelled' }, async ({ deploy, history }) => {
    const web = await deploy({ replicas: 1, drain: 1 });
    const leader = await web.leader();
    assert.equal((await web.recorded(leader)).spec.mode, 'after-exit');
    await deletePod(leader);
    await assertReleasedAfterExit(history, leader);
    await web.successor(leader);
    await history.assertOneWriter();
  });

  labTest(
    'a pattern with no selector follows each new leader',
    { namespace: 'unselected-a' },
    async (scene) => {
      const { deploy, history } = scene;
      const web = await deploy({ replicas: 1, drain: 1 });
      let leader = await web.leader();
      for (let round = 0; round < 2; round++) {
        assert.equal((await web.recorded(leader)).spec.mode, 'after-exit');
        await deletePod(leader);
        await assertReleasedAfterExit(history, leader);
        leader = await web.successor(leader);
      }
      await history.assertOneWriter();
    },
  );

  labTest(
    'a pattern brings pre-stop and wait to a pod with no label',
    { namespace: 'fleet-a' },
    async (scene) => {
      const { deploy, history } = scene;
      const web = await deploy({ drain: 1 });
      const { leader } = await web.settled();
      assert.deepEqual([waitOf(leader.spec), leader.metadata.labels[ELECTION]], [90, undefined]);
      await web.stamped(leader);
      await deletePod(leader);
      const handover = await assertHandedOverByOffer(history, web, leader);
      assert.ok(history.fenced(leader).revision < handover.revision, 'The successor came before the fence');
    },
  );

  labTest(
    'a namespace that gets the label enrols old pods without the hook, and new ones with it',
    async (scene) => {
      const { deploy, history, namespace } = scene;
      const web = await deploy({ replicas: 1, drain: 1 });
      const { leader: old } = await web.settled();
      assert.equal(history.leaderRecord(old), undefined);
      await api.patch(path('namespaces', '', namespace), { metadata: { labels: { fleet: 'selected' } } });
      const { spec } = await web.recorded(old);
      assert.deepEqual([spec.release, spec.reason], ['after-exit', 'not-injected']);

      await deletePod(old);
      await assertReleasedAfterExit(history, old);
      const leader = await web.successor(old);
      await web.stamped(leader);
      const alarms = history.events().filter((e) => e.type === 'Warning' && e.source?.component === PRODUCT);
      assert.deepEqual(alarms, []);

      const label = (value) =>
        api.patch(path('pods', namespace, leader.metadata.name), {
          metadata: { labels: { [ELECTION]: value } },
        });
      await label('disabled');
      await until('the pod to opt out', () => !history.leaderRecord(leader));
      await label(null);
      await web.stamped(leader);
      await deletePod(leader);
      await assertReleasedBeforeSigterm(history, leader);
      await history.assertOneWriter();
    },
  );

  labTest(
    'only the pods that a target selects reach the webhook',
    { namespace: 'dry-run' },
    async (scene) => {
      const { namespace, addNamespace } = scene;
      const { webhooks } = await api.get(path('mutatingwebhookconfigurations', '', PRODUCT));
      const { name } = webhooks.find(({ objectSelector }) => objectSelector.matchLabels?.app === 'dry');
      const calls = async () =>
        parseMetrics(await api.text('/metrics')).sum('apiserver_admission_webhook_request_total', { name });
      async function admit(namespace, labels = {}) {
        const metadata = { namespace, name: 'probe', labels: { app: 'dry', ...labels } };
        const pod = {
          apiVersion: 'v1',
          kind: 'Pod',
          metadata,
          spec: { containers: [{ name: 'app', image: 'none' }] },
        };
        return (await until('the pod to be admitted', () => api.create(pod, '?dryRun=All'))).spec;
      }
      const [watched, spared] = await Promise.all(
        ['dry-watched', 'unmatched'].map((namespace) => addNamespace({ namespace })),
      );

      const before = await calls();
      for (const [where, labels] of [
        [namespace, { app: 'other' }],
        [namespace, { [ELECTION]: 'disabled' }],
        [namespace, { [ELECTION]: 'after-exit' }],
        [spared, {}],
      ] as const) {
        assert.equal(isInjected(await admit(where, labels)), false);
      }
      assert.equal(await calls(), before);
      assert.equal(waitOf(await admit(namespace)), 60);
      assert.ok((await calls()) > before);
      assert.equal(isInjected(await admit(watched)), false, 'An earlier target did not win');
    },
  );

  async function deployStatic({ deploy }) {
    const web = await deploy({ kind: 'static', drain: 0 });
    const [mirror] = await web.ready();
    await web.recorded(mirror);
    const next = await deploy({ name: 'next', kind: 'Pod', drain: 0 });
    await next.ready();
    await web.established();
    return { web, mirror, next };
  }

  labTest('a static pod ends with its manifest', { namespace: 'static-pod' }, async (scene, t) => {
    const { history } = scene;
    const { web, mirror, next } = await deployStatic(scene);
    await web.remove();
    await next.leader();
    await history.assertOneWriter();

    // Whether the mirror shows the exit before it goes is a race within the kubelet.
    const { message } = await until('the Event', () => history.events('LockReleased')[0]);
    t.diagnostic(message);
    assert.match(message, reportOfExit(history, mirror) ? /\[(crashed|exited)]$/ : /\[static-pod-removed]$/);
  });

  labTest('a static pod whose mirror shows no exit', { namespace: 'silent-mirror' }, async (scene) => {
    const { history } = scene;
    const { web, mirror, next } = await deployStatic(scene);
    await freezeStatus(scene, mirror);
    await web.remove();
    await next.leader();
    await history.assertOneWriter();

    assert.equal(reportOfExit(history, mirror), undefined);
    await reported(history, 'static-pod-removed');
  });

  labTest('deleting a mirror pod by hand releases nothing', { namespace: 'mirror-pod' }, async (scene) => {
    const { mirror } = await deployStatic(scene);
    await deletePod(mirror);
    await reported(scene.history, 'mirror-deleted');
    await assertNotReleased(scene.history);
  });

  labTest('both halves of a multilock wait for the exit', { namespace: 'two-halves' }, async (scene) => {
    const { deploy, history, namespace } = scene;
    const apiGroups = ['', 'coordination.k8s.io'];
    const rules = [{ apiGroups, resources: ['configmaps', 'leases'], verbs: ['get', 'create', 'update'] }];
    const web = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 1, rules });
    const { leader } = await web.settled();
    // The client-go of today has no such lock, so the test writes the other half. test/electors runs real ones.
    const { holderIdentity, acquireTime, renewTime } = history.lease().spec;
    const record = { holderIdentity, acquireTime, renewTime, leaseDurationSeconds: '137', extra: [1] };
    const metadata = { name: 'lock', namespace, annotations: { [RECORD]: JSON.stringify(record) } };
    const half = await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { kept: 'yes' } });
    const { spec } = await web.recorded(leader, 2);
    assert.deepEqual([spec.release, spec.reason], ['after-exit', 'configmap-lock']);

    await deletePod(leader);
    await assertReleasedAfterExit(history, leader);
    // Each replica may free one half. The lock's Event is then on the half that was freed last.
    await reported(history, 'exited', 'Pod');
    const freed = await api.get(pathOf(half));
    assert.deepEqual(JSON.parse(freed.metadata.annotations[RECORD]), { ...record, holderIdentity: '' });
    assert.deepEqual(freed.data, { kept: 'yes' });
    assert.equal(history.fenced(leader), undefined);
  });

  labTest('a wake rule acts when its Lease is freed or deleted', { namespace: 'waiting' }, async (scene) => {
    const { history, namespace } = scene;
    const configMap = (name, labels) =>
      api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace, labels } });
    await Promise.all([configMap('waiter', { waits: 'true' }), configMap('bystander', {})]);
    const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', spec: { holderIdentity: 'a' } };
    const wakes = () =>
      history.changes('configmaps', 'waiter').filter((c) => c.object.metadata.annotations?.[WOKEN]);
    for (const name of ['node-1', 'other']) await api.create({ ...lease, metadata: { name, namespace } });

    await api.delete(path('leases', namespace, 'other'));
    await api.patch(path('leases', namespace, 'node-1'), { spec: { holderIdentity: 'b' } });
    const freed = await api.patch(path('leases', namespace, 'node-1'), { spec: { holderIdentity: '' } });
    const [first] = await until('a wake', () => wakes().length > 0 && wakes());
    assert.equal(
      first.object.metadata.annotations[WOKEN],
      `${freed.metadata.uid}/${freed.metadata.resourceVersion}`,
    );

    await api.delete(path('leases', namespace, 'node-1'));
    await until('a second wake', () => wakes().length > 1);
    await history.catchUp('configmaps');
    assert.equal(history.changes('configmaps', 'bystander').length, 1);
  });
});
