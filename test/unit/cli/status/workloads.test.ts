/** Whole manifests: status must find the holder, see what speaks against pre-stop, and its advice must work. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { lock, ownedBy, pod, report, stamped, TOKEN_MOUNT, TOKEN_VOLUME, UUID } from './fixtures.ts';

const FOLDER = new URL('../testdata/workloads/', import.meta.url);
const withUuid = (name) => `${name}_${UUID}`;
const plain = (name) => name;

/** File, workload, the boldest mode that its spec allows, and the lock of a pod of that name. */
const CASES: [string, string, string, (name: string) => string, object?][] = [
  ['address-announcer', 'announcer', 'after-exit', () => 'node-1', { writer: 'announcer' }],
  ['backup-operator', 'backup-operator', 'pre-stop', withUuid],
  ['fleet-scheduler', 'fleet-scheduler', 'after-exit', withUuid],
  ['report-suite', 'reporter', 'pre-stop', withUuid, { namespace: 'kube-system' }],
  ['report-suite', 'mailer', 'pre-stop', plain],
  ['static-planner', 'planner-control-1', 'after-exit', () => withUuid('control-1'), { name: 'planner' }],
  ['volume-driver', 'volume-driver', 'after-exit', plain],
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

describe('status on whole manifests', () => {
  for (const [file, name, mode, holderOf, fields] of CASES) {
    it(`suggests a mode for ${name}, which frees its lock`, () => {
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
      assert.deepEqual(
        [before.locks[0].covered, workload.name, advice.mode],
        [false, name, target ? 'after-exit' : 'enabled'],
      );
      assert.equal(advice.because.length === 0 && !target, mode === 'pre-stop');

      leader.metadata.labels = { ...leader.metadata.labels, ...labels };
      leader.metadata.annotations = { ...leader.metadata.annotations, ...annotations };
      const { targets } = parseConfig(JSON.stringify({ targets: target ? [target] : [] }));
      // A static pod has no token, and so no stamp. For any other, the label brings one.
      const after = target
        ? report(locks, [leader], { targets })
        : report([stamped(locks[0], leader)], [leader]);
      assert.deepEqual(
        [after.locks[0].release, after.locks[0].pod?.guessed, after.suggestions],
        ['after-exit', false, []],
      );
    });
  }
});
