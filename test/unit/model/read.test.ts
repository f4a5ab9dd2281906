import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LEADER_ANNOTATION, readAnnotated, readLease } from '../../../src/model/locks/read.ts';
import { at } from '../fixtures.ts';

const lease = (metadata, spec) =>
  readLease({ metadata: { namespace: 'ns', name: 'lock', ...metadata }, spec });
const configMap = (text, now = at(0)) =>
  readAnnotated('ConfigMap', { metadata: { annotations: { [LEADER_ANNOTATION]: text } } }, now);

test('the writer is the manager of renewTime, not of the mark', () => {
  const managedFields = [
    { manager: 'lease-handoff-shim', fieldsV1: { 'f:metadata': { 'f:annotations': {} } } },
    { manager: 'Kubernetes Java Client', fieldsV1: { 'f:spec': { 'f:renewTime': {} } } },
  ];
  const lock = lease({ managedFields }, { renewTime: '2030-01-01T00:00:01.250000Z' });
  assert.deepEqual([lock.writer, lock.renewedAt, lock.holder], ['Kubernetes Java Client', at(1.25), '']);
});

test('Leases that are no ordinary election are protected', () => {
  const ownedByNode = { name: 'node-a', ownerReferences: [{ kind: 'Node', name: 'a' }] };
  assert.equal(lease({ namespace: 'kube-node-lease' }).protection, 'a node heartbeat');
  assert.match(
    lease({ labels: { 'apiserver.kubernetes.io/identity': 'kube-apiserver' } }).protection,
    /API server/,
  );
  assert.match(lease({}, { strategy: 'OldestEmulationVersion' }).protection, /coordinated/);
  assert.match(lease({ namespace: 'medik8s-leases', name: 'node-a' }).protection, /medik8s/);
  assert.match(lease(ownedByNode).protection, /medik8s/);
  assert.equal(lease({ name: 'node-problem-detector' }).protection, undefined);
});

test('a Lease that is held but was never acquired is a heartbeat', () => {
  const renewTime = '2030-01-01T00:00:01.000000Z';
  assert.match(lease({}, { holderIdentity: 'a', renewTime }).protection, /heartbeat/);
  assert.equal(lease({}, { holderIdentity: 'a', renewTime, acquireTime: renewTime }).protection, undefined);
});

test('a ConfigMap without a readable record is no lock', () => {
  for (const text of [undefined, '', '{', '[]', 'null', '"a"']) assert.equal(configMap(text), undefined);
});

test("Python's times, which have no zone, count only if they agree with our clock", () => {
  const times = { acquireTime: '2030-01-01 00:00:01.5', renewTime: '2030-01-01 00:00:09' };
  const text = JSON.stringify({ holderIdentity: 'a', leaseDurationSeconds: '17', ...times });
  const { acquiredAt, renewedAt, durationSeconds } = configMap(text, at(10));
  assert.deepEqual([acquiredAt, renewedAt, durationSeconds], [at(1.5), at(9), 17]);
  assert.equal(configMap(text, at(3610)).renewedAt, undefined);
});

test('a huge holder or mark is not kept', () => {
  const huge = 'a'.repeat(100_000);
  const { holder, mark } = lease(
    { annotations: { 'lease-handoff.io/leaving': huge } },
    { holderIdentity: huge },
  );
  assert.deepEqual([holder, mark], ['(100000 characters)', '(100000 characters)']);
});
