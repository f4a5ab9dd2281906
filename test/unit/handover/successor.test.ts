import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { slimPod } from '../../../src/cluster/cache/slim-pod.ts';
import {
  hasMovedOn,
  isGoingDown,
  whyNoSuccessor,
  whyReplacedAfterExit,
} from '../../../src/handover/rules/successor.ts';
import { at, DELETING, pod } from '../fixtures.ts';
import { deleted } from './fixtures.ts';

const owner = (replicas, { type, metadata = {}, status } = {}) => ({
  metadata,
  spec: { replicas, strategy: { type } },
  status,
});
const replicaSet = (replicas, status) =>
  owner(replicas, { metadata: { ownerReferences: [{ kind: 'Deployment' }] }, status });
const OWNERS = { namespace: { metadata: {} }, replicaSet: replicaSet(1), deployment: owner(1) };
const NO_OWNER = { replicaSet: undefined, deployment: undefined };

const peer = (phase, conditions) => pod({ name: 'peer', status: { phase, conditions } });
const [standby, starting] = [peer('Running'), peer('Pending')];
const unschedulable = peer('Pending', [{ type: 'PodScheduled', status: 'False' }]);

/** Through the cache's slim form, which must keep all that the decision reads. */
const why = ({ spec, peers = [], ...owners }) =>
  whyNoSuccessor(slimPod(pod({ spec })), peers.map(slimPod), { ...OWNERS, ...owners });

const claim = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const hostPort = { containers: [{ name: 'app', ports: [{ containerPort: 80, hostPort: 80 }] }] };
const apart = (kind) => ({
  affinity: { podAntiAffinity: { [`${kind}DuringSchedulingIgnoredDuringExecution`]: [{}] } },
});

describe('a successor can come', () => {
  for (const [title, facts] of Object.entries({
    'for a deleted pod': {},
    'for one under Recreate': { deployment: owner(1, { type: 'Recreate' }) },
    'in a rolling update that has made no pod yet': { replicaSet: replicaSet(0) },
    'from a bare ReplicaSet': { replicaSet: owner(1), deployment: undefined },
    'from a standby, whatever the pod holds': { ...NO_OWNER, spec: claim, peers: [standby] },
    'from a peer that is starting': { ...NO_OWNER, peers: [starting] },
    'once a replacement with a host port has a node': { spec: hostPort, peers: [unschedulable, starting] },
    'while a replacement waits for a new node': { spec: apart('preferred'), peers: [unschedulable] },
  })) {
    test(title, () => assert.equal(why(facts), undefined));
  }
});

describe('none can', () => {
  for (const [title, facts] of Object.entries({
    'for a bare pod or a StatefulSet': NO_OWNER,
    'from a peer that has failed': { ...NO_OWNER, peers: [peer('Failed')] },
    'in a Recreate rollout': { replicaSet: replicaSet(0), deployment: owner(1, { type: 'Recreate' }) },
    'after a scale to zero': { deployment: owner(0) },
    'once the Deployment is gone': { deployment: undefined },
    'while it is being deleted': { deployment: owner(1, { metadata: DELETING }) },
    'while the namespace is': { namespace: { metadata: DELETING } },
    'if the namespace cannot be read': { namespace: undefined },
  })) {
    test(title, () => assert.deepEqual(why(facts), { reason: 'no-successor' }));
  }
});

describe('the replacement is blocked by', () => {
  const refused = { conditions: [{ type: 'ReplicaFailure', status: 'True' }] };
  for (const [detail, facts] of Object.entries({
    'a PersistentVolumeClaim': { spec: claim, peers: [starting] },
    'a host port': { spec: hostPort, peers: [unschedulable] },
    'anti-affinity': { spec: apart('required'), peers: [unschedulable] },
    'its creation is refused, as by a quota': { replicaSet: replicaSet(1, refused) },
  })) {
    test(detail, () => assert.deepEqual(why(facts), { reason: 'successor-blocked', detail }));
  }
});

test("a peer's other lock ends the wait if that peer is of another revision, or took it after the deletion", () => {
  const of = (name, metadata) =>
    pod({ metadata: { ownerReferences: [{ kind: 'ReplicaSet', name, controller: true }], ...metadata } });
  const movedOn = (name, seconds) =>
    hasMovedOn(of('old', deleted()), { pod: of(name), acquiredAt: at(seconds) });
  assert.deepEqual([movedOn('new', 95), movedOn('old', 101), movedOn('old', 95)], [true, true, false]);
});

test('a node is going down only if it says so itself', () => {
  const node = (status) => ({ status: { conditions: [{ type: 'Ready', status }] } });
  assert.deepEqual([node('False'), node('Unknown'), node('True'), undefined].map(isGoingDown), [
    true,
    false,
    false,
    false,
  ]);
});

test('a pod is not fenced if its replacement must wait for its end, but is if its workload is being removed', () => {
  const reason = ({ kind = 'ReplicaSet', spec, peers = [], ...owners }) => {
    const subject = pod({ spec, metadata: { ownerReferences: [{ kind, name: 'web', controller: true }] } });
    return whyReplacedAfterExit(subject, peers, { ...OWNERS, ...owners })?.reason;
  };
  const recreate = { replicaSet: replicaSet(0), deployment: owner(1, { type: 'Recreate' }) };
  assert.equal(reason(recreate), 'no-successor');
  assert.equal(reason({ kind: 'StatefulSet', ...NO_OWNER }), 'no-successor');
  assert.equal(reason({ spec: claim, peers: [starting], ...NO_OWNER }), 'successor-blocked');
  for (const fenced of [
    {},
    { kind: 'StatefulSet', peers: [standby], ...NO_OWNER },
    { replicaSet: replicaSet(0), deployment: owner(0) },
    NO_OWNER,
  ]) {
    assert.equal(reason(fenced), undefined);
  }
});
