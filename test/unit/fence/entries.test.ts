import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entriesToAdd, FENCE_LIMIT_BYTES } from '../../../src/fence/rules/entries.ts';
import { leasesNaming } from '../../../src/holder/rules/claim.ts';
import { lock, pod, stampedBy, UUID } from '../fixtures.ts';

const entry = (bytes) => ({ namespace: 'ns', name: 'web', locks: ['x'.repeat(bytes)] });

test('a fenced pod may free Leases by stamp or by name, and no Lease for a ConfigMap of the same name', () => {
  const leases = [lock(), lock({ name: 'stamped', holder: UUID, ...stampedBy(pod()) })];
  assert.deepEqual(leasesNaming(pod(), [...leases, lock({ kind: 'ConfigMap' })]), leases);
});

test('an entry that exists is never replaced', () => {
  assert.deepEqual(
    entriesToAdd({ a: entry(1) }, [
      ['a', entry(2)],
      ['b', entry(2)],
    ]),
    { b: entry(2) },
  );
});

test('new entries get the room that is left, the smallest first', () => {
  const half = entry(FENCE_LIMIT_BYTES / 2);
  assert.deepEqual(
    entriesToAdd({ a: half }, [
      ['b', entry(1)],
      ['c', half],
    ]),
    { b: entry(1) },
  );
});
