/** Real projects' manifests: status must find the holder, see what speaks against pre-stop, and its advice must work. */
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { lock, ownedBy, pod, report, stamped, TOKEN_MOUNT, TOKEN_VOLUME, UUID } from './fixtures.ts';

const FOLDER = new URL('../../../../../shared/workloads/', import.meta.url);
const withUuid = (name) => `${name}_${UUID}`;
const plain = (name) => name;

/** File, workload, the boldest mode that its spec allows, and the lock of a pod of that name. */
const CASES: [string, string, string, (name: string) => string, object?][] = [
  ['argo-workflows', 'workflow-controller', 'pre-stop', plain],
  ['aws-ebs-csi-driver', 'ebs-csi-controller', 'after-exit', plain],
  [
    'cert-manager',
    'cert-manager',
    'pre-stop',
    (name) => `${name}-external-cert-manager-controller`,
    { namespace: 'kube-system' },
  ],
  ['cert-manager', 'cert-manager-cainjector', 'pre-stop', withUuid, { namespace: 'kube-system' }],
  ['cilium-operator', 'cilium-operator', 'after-exit', () => 'node-1', { writer: 'cilium-operator' }],
  ['cluster-autoscaler', 'cluster-autoscaler', 'after-exit', plain],
  ['contour', 'contour', 'pre-stop', withUuid],
  ['dragonfly-operator', 'dragonfly-operator-controller-manager', 'pre-stop', withUuid],
  ['flux-source-controller', 'source-controller', 'pre-stop', withUuid],
  ['ingress-nginx', 'ingress-nginx-controller', 'after-exit', plain],
  ['karmada-scheduler', 'karmada-scheduler', 'after-exit', withUuid],
  ['keda', 'keda-operator', 'pre-stop', withUuid],
  ['knative-serving', 'controller', 'pre-stop', withUuid],
  ['kong-ingress-controller', 'ingress-kong', 'pre-stop', withUuid],
  [
    'kube-controller-manager',
    'kube-controller-manager-kind-control-plane',
    'after-exit',
    () => withUuid('kind-control-plane'),
    { name: 'kube-controller-manager' },
  ],
  ['kube-vip', 'kube-vip-ds', 'after-exit', () => 'node-1', { writer: 'kube-vip' }],
  ['kubebuilder', 'project-v4-controller-manager', 'pre-stop', withUuid],
  ['linkerd', 'linkerd-destination', 'pre-stop', plain],
  ['strimzi', 'strimzi-cluster-operator', 'pre-stop', plain],
];

/** The pod as its controller and the API server would make it. */
function podOf(file, name) {
  const object = parseAllDocuments(readFileSync(new URL(`${file}.yaml`, FOLDER), 'utf8'))
    .map((document) => document.toJS())
    .find((o) => /^(Deployment|DaemonSet|Pod)$/.test(o?.kind) && o.metadata.name === name);
  if (object.kind === 'Pod') return { ...object, status: pod().status };
  const { metadata, spec } = object.spec.template;
  if (spec.automountServiceAccountToken !== false) {
    spec.volumes = [...(spec.volumes ?? []), TOKEN_VOLUME];
    for (const c of spec.containers) c.volumeMounts = [...(c.volumeMounts ?? []), TOKEN_MOUNT];
  }
  const owner =
    object.kind === 'Deployment' ? ownedBy('ReplicaSet', `${name}-7d4b9c6f5`) : ownedBy(object.kind, name);
  return pod(
    { ...metadata, ...owner, namespace: object.metadata.namespace, name: `${name}-7d4b9c6f5-x2x9z` },
    spec,
  );
}

describe('status on real workloads', { skip: !existsSync(FOLDER) && 'the manifests are absent' }, () => {
  for (const [file, name, mode, holderOf, fields] of CASES) {
    it(`suggests after-exit for ${name}, which covers it`, () => {
      const leader = podOf(file, name);
      const { namespace } = leader.metadata;
      const proxy = pod(
        { name: 'kube-proxy-abcde', namespace },
        { hostNetwork: true, nodeName: leader.spec.nodeName, serviceAccountName: 'kube-proxy' },
      );
      const locks = [
        lock({ namespace, name: 'election', holder: holderOf(leader.metadata.name), ...fields }),
      ];

      const before = report(locks, [proxy, leader]);
      const [{ workload, labels, annotations, target, ...advice }] = before.suggestions;
      assert.deepEqual([before.locks[0].covered, workload.name, advice.mode], [false, name, 'after-exit']);
      assert.equal(advice.because.length === 0 && !target, mode === 'pre-stop');

      leader.metadata.labels = { ...leader.metadata.labels, ...labels };
      leader.metadata.annotations = { ...leader.metadata.annotations, ...annotations };
      const { targets } = parseConfig(JSON.stringify({ targets: target ? [target] : [] }));
      // A static pod has no token, and so no stamp. For any other, the label brings one.
      const after = target
        ? report(locks, [leader], { targets })
        : report([stamped(locks[0], leader)], [leader]);
      assert.deepEqual(
        [after.locks[0].covered, after.locks[0].pod?.guessed, after.suggestions],
        [true, false, []],
      );
      // No webhook ran here, so this shows that the pod needs no hook.
      assert.deepEqual(after.missedInjection, []);
    });
  }
});
