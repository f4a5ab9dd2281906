import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { releasePatch } from '../../../src/model/locks/release.ts';
import { successorsOf } from '../../../src/handover/rules/successor.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { ROOT } from '../../lab/settings.ts';
import { at, claim, DELETING, lock, pod, settings } from '../fixtures.ts';

// The shim's tests read the same file.
const vectors = JSON.parse(readFileSync(join(ROOT, 'shim/internal/handoff/testdata/releases.json'), 'utf8'));

/** Applies a merge patch, and drops empty maps as the API server does. */
function merged(target = {}, patch) {
  const changes = Object.entries(patch).map(([key, value]) => [
    key,
    value?.constructor === Object ? merged(target[key], value) : value,
  ]);
  const entries = Object.entries({ ...target, ...Object.fromEntries(changes) });
  const kept = entries.filter(([, value]) => value !== null && value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

for (const { name, clear, lease, released } of vectors.cases) {
  test(`the release of a Lease: ${name}`, () => {
    const patch = releasePatch(readLease(lease), clear, Date.parse(vectors.now));
    assert.deepEqual(merged(lease, patch), released);
    assert.equal(patch.metadata.resourceVersion, lease.metadata.resourceVersion);
  });
}

test("the holder is removed for the official Java client, unless the pod's annotation says otherwise", () => {
  const holder = (writer, override) => releasePatch(lock({ writer }), override, at(100)).spec.holderIdentity;
  assert.equal(holder('Kubernetes Java Client'), null);
  assert.equal(holder('OpenAPI-Generator'), null);
  assert.equal(holder('Kubernetes Java Client', 'blank'), '');
  assert.equal(holder('my-operator', 'remove'), null);
});

test("a ConfigMap's record keeps all but its holder", () => {
  const record = { holderIdentity: 'a', leaseDurationSeconds: '17', renewTime: '2030-01-01 00:00:00.1' };
  const written = (override) =>
    Object.values(releasePatch(lock({ kind: 'ConfigMap', record }), override, 0).metadata.annotations);
  const rest = '"leaseDurationSeconds":"17","renewTime":"2030-01-01 00:00:00.1"}';
  assert.deepEqual(written(), [`{"holderIdentity":"",${rest}`]);
  assert.deepEqual(written('remove'), [`{${rest}`]);
});

test("successors are the workload's other pods, across its ReplicaSets", () => {
  const of = (name, deployment, hash, metadata = {}) => {
    const ownerReferences = [{ kind: 'ReplicaSet', name: `${deployment}-${hash}`, controller: true }];
    return pod({ name, metadata: { ownerReferences, labels: { 'pod-template-hash': hash }, ...metadata } });
  };
  const old = of('web-abc12', 'web', '1');
  const others = [of('next', 'web', '2'), of('leaving', 'web', '1', DELETING), of('stranger', 'db', '1')];
  const enrolled = [old, ...others, of('far', 'web', '1', { namespace: 'b' })].map((pod) => ({
    pod,
    settings: settings(),
  }));
  assert.deepEqual(successorsOf(claim(old), enrolled), [others[0]]);
});
