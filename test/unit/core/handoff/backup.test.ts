import assert from 'node:assert/strict';
import { test } from 'node:test';
import { backupPatch } from '../../../../src/core/handoff/backup.ts';

const [A, B] = ['a', 'b'].map((digit) => `${digit.repeat(8)}-0000-0000-0000-000000000000`);
const key = (uid) => `fenced.lease-handoff.io/${uid}`;
const entry = (...locks) => ({ namespace: 'ns', name: 'web', locks });
const pods = { [A]: entry('ns/one=web=1', 'ns/two=web=1') };
const copied = { [key(A)]: 'ns/one=web=1\nns/two=web=1' };

/** `holders` has each Lease that exists, by name. */
function patch(pods, annotations, holders = {}) {
  const leases = Object.entries(holders).map(([name, holder]) => ({ namespace: 'ns', name, holder }));
  return backupPatch({ pods }, annotations, (key) => leases.find(({ name }) => key === `ns/${name}`));
}

test('an entry is copied once a lock is free, taken or deleted, and not before', () => {
  assert.equal(patch(pods, {}, { one: 'web=1', two: 'web=1' }), undefined);
  for (const rest of [{ two: '' }, { two: 'web=10' }, {}]) {
    assert.deepEqual(patch(pods, {}, { one: 'web=1', ...rest }), copied);
  }
});

test('a copy stays, also for a replica that has not seen the release', () => {
  assert.equal(patch(pods, copied, { one: 'web=1', two: 'web=1' }), undefined);
});

test('a copy follows its entry, and other annotations are left alone', () => {
  assert.deepEqual(patch(pods, { [key(A)]: 'old', [key(B)]: '', owner: 'team' }), {
    ...copied,
    [key(B)]: null,
  });
  assert.deepEqual(patch(undefined, copied), { [key(A)]: null });
});

test('an entry with no lock, or whose key is no UID, is not copied', () => {
  assert.equal(patch({ [A]: { namespace: 'ns', name: 'check' }, 'not a uid': pods[A] }, {}), undefined);
});

test('a line break in a holder lists no further lock', () => {
  assert.deepEqual(patch({ [A]: entry('ns/one=web\nns/two=other') }, {}), { [key(A)]: '' });
});

test('an entry that is too large, in bytes, crowds out no other', () => {
  assert.deepEqual(patch({ [B]: entry(`ns/one=${'é'.repeat(65_500)}`), ...pods }, {}), copied);
});
