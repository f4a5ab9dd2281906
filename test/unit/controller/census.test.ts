/**
 * How public controllers name their holder and their lock. The facts are model-labelled, from each project's source
 * and manifests. Each elector is replayed against the controller: the label, then the stamp, then its Leader.
 */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { decideExit } from '../../../src/handover/rules/exit.ts';
import { whyNotBeforeStop } from '../../../src/handover/rules/leader.ts';
import { LEADER_ANNOTATION, readAnnotated, readLease } from '../../../src/model/locks/read.ts';
import { at, claim, DELETING, ended, lock, stamp, UUID, moment } from '../fixtures.ts';
import * as status from '../cli/status/fixtures.ts';
import { labelled, world } from './world.ts';

const POD = 'app-6b8c9d7f54-w7k2p';
const STOCK = `${POD}_${UUID}`;
const ON_HOST = { hostNetwork: true };
const [HOOKED] = status.HOOKED.containers;
const KNOWS_NODE = {
  containers: [
    { ...HOOKED, env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }] },
  ],
};

/** The holder, then what differs from one Lease of 15 s beside a Deployment's pod. */
const ELECTIONS = {
  'cert-manager': [`${POD}-external-cert-manager-controller`, { namespace: 'kube-system', seconds: 60 }],
  'cert-manager cainjector': [STOCK, { namespace: 'kube-system', seconds: 60 }],
  'Argo Rollouts': [STOCK],
  'Argo Workflows': [POD],
  'Argo CD ApplicationSet': [STOCK],
  'CloudNativePG operator': [STOCK],
  'Flux source-controller': [STOCK, { seconds: 35 }],
  'Flux kustomize-controller': [STOCK, { seconds: 35 }],
  'Flux helm-controller': [STOCK, { seconds: 35 }],
  Crossplane: [STOCK, { seconds: 60 }],
  KEDA: [STOCK],
  Karpenter: [STOCK],
  'cluster-autoscaler': [POD],
  'VPA recommender': [STOCK, { namespace: 'kube-system' }],
  'VPA updater': [STOCK, { namespace: 'kube-system' }],
  'Envoy Gateway': [STOCK],
  'CSI external-attacher': [POD],
  'CSI external-resizer': [POD],
  'CSI external-attacher on the host network': ['node-1', { spec: ON_HOST }],
  Descheduler: [STOCK],
  Volcano: [STOCK],
  Reloader: [POD],
  'OpenTelemetry collector': [UUID],
  'Tigera operator': [`node-1_${UUID}`, { spec: ON_HOST }],
  'kube-vip': ['node-1', { spec: ON_HOST, owner: 'DaemonSet', leases: 3 }],
  'AWS cloud-controller-manager': [`node-1_${UUID}`, { spec: ON_HOST, owner: 'DaemonSet', leases: 2 }],
  'csi-provisioner up to 6.1': ['1893456000417-8081-ebs-csi-example'],
  'Cilium operator': ['node-1-x5tbn2kq8v', { spec: ON_HOST }],
  'Elastic Agent': [`elastic-agent-leader-${POD}`],
  Beats: ['beats-leader-node-1', { spec: KNOWS_NODE, owner: 'DaemonSet' }],
  'three Leases on the host network': [`node-1_${UUID}`, { spec: ON_HOST, leases: 3 }],
};

const podOf = (more) =>
  labelled('pre-stop', { name: POD, ...more, spec: { containers: [HOOKED], ...more?.spec } });

/** The same pod once it has been deleted and has exited, just after the last renewal. */
function afterExit(running, lease, options) {
  const gone = structuredClone(running);
  Object.assign(gone.metadata, DELETING);
  gone.status.phase = 'Succeeded';
  gone.status.containerStatuses[0].state = ended(0, 100);
  return decideExit(
    claim(gone, [{ ...lease, renewals: lock().renewals }], options),
    { runsChangedAt: 0 },
    moment(110),
  );
}

describe('the label alone covers', () => {
  for (const [title, [holder, facts = {}]] of Object.entries(ELECTIONS)) {
    test(title, async (t) => {
      const { namespace, seconds = 15, leases = 1, ...shape } = facts;
      const by = podOf(shape);
      const standby = podOf({
        ...shape,
        name: 'app-6b8c9d7f54-zz9qd',
        spec: { ...shape.spec, nodeName: 'node-2' },
      });
      const w = await world(t, { pods: [by, standby] });
      const spec = { leaseDurationSeconds: seconds };
      await w.pass(4, async () => {
        for (let i = 0; i < leases; i++) await w.write(holder, { by, namespace, name: `lock-${i}`, spec });
      });

      const { release, locks } = w.leader(by);
      assert.deepEqual(
        [release, locks.map(({ knownBy }) => knownBy), w.leader(standby)],
        [shape.spec?.hostNetwork ? 'after-exit' : 'before-stop', Array(leases).fill('stamp'), undefined],
      );
      assert.deepEqual(afterExit(by, readLease(w.lease('lock-0', namespace))), {
        action: 'release',
        reason: 'exited',
      });
    });
  }
});

describe('the rest', () => {
  const statusOf = (held, holder, setup) => status.report([held], [holder], setup);

  test('nfs-subdir-external-provisioner is covered after exit, once its namespace is listed', () => {
    const record = { holderIdentity: STOCK, acquireTime: stamp(10), renewTime: stamp(99) };
    const annotations = { [LEADER_ANNOTATION]: JSON.stringify(record) };
    const held = readAnnotated(
      'Endpoints',
      { metadata: { namespace: 'ns', name: 'nfs', annotations } },
      at(99),
    );
    const [listed] = statusOf(held, podOf(), { endpointsLocks: ['ns'] }).locks;
    assert.deepEqual(
      [listed.release, listed.reasons.map(({ code }) => code)],
      ['after-exit', ['endpoints-lock']],
    );
    assert.equal(statusOf(held, podOf()).locks[0].covered, false);
    assert.equal(afterExit(podOf(), held).action, 'release');
  });

  test("leader-for-life, as in Vault's injector, and kopf's peering have no record that expires", () => {
    const ownerReferences = [{ kind: 'Pod', name: POD }];
    const forLife = { metadata: { namespace: 'ns', name: 'vault-k8s-leader', ownerReferences } };
    assert.equal(readAnnotated('ConfigMap', forLife, 0), undefined);
    const annotations = { 'lease-handoff.io/locks': 'kopfpeering:default' };
    const [{ reasons }] = statusOf(lock({ holder: POD }), podOf({ metadata: { annotations } })).locks;
    assert.equal(reasons[0].code, 'invalid-annotation');
  });

  test("the VPA admission controller's heartbeat is not labelled, released or advised", async (t) => {
    const by = podOf();
    const w = await world(t, { pods: [by] });
    const spec = { acquireTime: undefined, leaseDurationSeconds: 10 };
    await w.pass(4, () => w.write(POD, { by, namespace: 'kube-system', spec }));
    const containers = { app: [ended(0, 25)] };
    w.put('pods', podOf({ containers, metadata: DELETING, status: { phase: 'Succeeded' } }));
    await w.pass(60);
    assert.deepEqual(
      w.calls.filter((call) => /^(patch leases|create leaders)/.test(call)),
      [],
    );

    const beat = readLease(w.lease('lock', 'kube-system'));
    const { locks, suggestions } = statusOf(beat, podOf({ metadata: { labels: {} } }));
    assert.deepEqual([locks[0].reasons[0].code, suggestions], ['protected-lock', []]);
  });

  const ownerReferences = [{ kind: 'Cluster', name: 'pg', controller: true }];
  for (const [sign, name, labels, lease] of [
    ['its label', 'db', { 'cnpg.io/cluster': 'db' }],
    ["its owner's name", 'pg'],
    ["the Lease's owner", 'primary', {}, { ownerReferences }],
  ]) {
    test(`a CloudNativePG instance, known by ${sign}, is neither freed before exit nor advised pre-stop`, async (t) => {
      const instance = (more) =>
        podOf({ name: 'pg-1', metadata: { ownerReferences, labels: { ...labels, ...more } } });
      const by = instance({ 'lease-handoff.io/election': 'pre-stop' });
      const w = await world(t, { pods: [by] });
      await w.pass(4, () => w.write('pg-1', { by, name, metadata: lease }));
      assert.deepEqual([w.leader(by).release, w.leader(by).reason], ['after-exit', 'signals-stop']);

      const held = readLease(w.lease(name));
      // An offer, which also blanks the holder, goes by this answer too.
      assert.equal(whyNotBeforeStop(claim(by, [held])), 'signals-stop');
      assert.equal(afterExit(by, held).action, 'release');
      const [{ mode, because }] = statusOf(held, instance()).suggestions;
      assert.deepEqual([mode, because[0].code], ['after-exit', 'signals-stop']);
    });
  }
});
