import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entriesToAdd } from '../../../src/fence/rules/entries.ts';
import { backupPatch, entriesInBackup } from '../../../src/fence/rules/copies.ts';

const [A, B] = ['a', 'b'].map((digit) => `${digit.repeat(8)}-0000-0000-0000-000000000000`);
const key = (uid) => `fenced.lease-handoff.io/${uid}`;
const entry = (...locks) => ({ namespace: 'ns', name: 'web', locks });
const pods = { [A]: entry('ns/one=web=1', 'ns/two=web=1') };
const NAMES = 'lease-handoff.io/fenced-pods';
const copied = { [key(A)]: 'ns/web\nns/one=web=1\nns/two=web=1' };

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

test('an entry that is not yet proven is not copied, since a refusal by the backup is proof', () => {
  assert.equal(patch({ [A]: { ...pods[A], proven: false } }, {}), undefined);
  assert.deepEqual(patch({ [A]: { ...pods[A], proven: true } }, {}), copied);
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
  assert.deepEqual(patch({ [A]: entry('ns/one=web\nns/two=other') }, {}), { [key(A)]: 'ns/web' });
});

test('an entry that is too large, in bytes, crowds out no other', () => {
  assert.deepEqual(patch({ [B]: entry(`ns/one=${'é'.repeat(65_500)}`), ...pods }, {}), copied);
});

test('a full Fence fits into its backup, and can be made again from it', () => {
  const wanted = Array.from({ length: 2000 }, (_, i) => [crypto.randomUUID(), entry(`ns/lock-${i}=é=${i}`)]);
  const full = entriesToAdd({}, wanted);
  assert.ok(Object.keys(full).length > 500 && Object.keys(full).length < wanted.length);
  assert.deepEqual(
    entriesInBackup(patch(full, {}), () => undefined),
    full,
  );
});

test('a copy with no name, as the first release wrote it, is restored only for a pod that is known', () => {
  const annotations = { [key(A)]: '', [key(B)]: '', [key('no-uid')]: '', [NAMES]: `${B}=../secrets`, a: 'b' };
  const podOf = (uid) => (uid === B ? undefined : { namespace: 'ns', name: 'web' });
  assert.deepEqual(entriesInBackup(annotations, podOf), { [A]: entry() });
});

test('a backup with its names in one annotation is restored, left as it is, and cleaned with its last copy', () => {
  const stored = { [key(A)]: 'ns/one=web=1\nns/two=web=1', [NAMES]: `${B}=ns/other\n${A}=ns/web` };
  assert.deepEqual(
    entriesInBackup(stored, () => undefined),
    pods,
  );
  assert.equal(patch(pods, stored), undefined);
  assert.deepEqual(patch({}, stored), { [key(A)]: null, [NAMES]: null });
});
