import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertOneWriter, twoWriters } from '../../lab/writes.ts';

/** One write per letter, which names its term. */
const writes = (terms: string, lock = 'lock', first = 0) =>
  [...terms].map((term, index) => ({ lock, pod: 'web-0', term, revision: first + index, at: 0 }));
const late = (all) => twoWriters(all).map((overlap) => overlap.late.revision);

test('terms that follow each other are one writer', () => {
  assert.deepEqual(late(writes('aabbc')), []);
});

test("each write after a successor's first is found, also under the same pod name", () => {
  assert.deepEqual(late(writes('aababca')), [3, 6]);
});

test('the order is that of the revisions, not of arrival', () => {
  assert.deepEqual(late(writes('aba').reverse()), [2]);
});

test('each lock has its own leader', () => {
  assert.deepEqual(late([...writes('a', 'x', 0), ...writes('b', 'y', 1), ...writes('a', 'x', 2)]), []);
});

test('an empty record does not pass', () => {
  assert.throws(() => assertOneWriter([]), /No write was recorded/);
});
