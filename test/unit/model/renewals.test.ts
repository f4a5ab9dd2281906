import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isMereRenewal, overdueAt, withRenewals } from '../../../src/model/locks/renewals.ts';
import { at, lock, pod, stampedBy } from '../fixtures.ts';

/** Each version is a second of renewal, or a lock's fields. The nth is seen at the time n. */
function learnt(...versions) {
  const locks = versions.map((v) => lock({ acquired: 0, ...(typeof v === 'number' ? { renewed: v } : v) }));
  const { seenAt, shortestMs, periodMs } = locks.reduce(
    (last, each, n) => withRenewals(each, last, n),
    undefined,
  ).renewals;
  return [seenAt, shortestMs, periodMs];
}

test('an acquisition shows no interval, even if it read the clock twice', () => {
  assert.deepEqual(learnt(0), [0, undefined, undefined]);
  assert.deepEqual(learnt(0.001), [0, undefined, undefined]);
});

test('the renewal that follows an acquisition is an interval, but no period', () => {
  assert.deepEqual(learnt(0, 0.01), [1, 10, undefined]);
  assert.deepEqual(learnt(0, 0.01, 2.01), [2, 10, 2000]);
});

test('a controller that starts late, or misses a renewal, errs on the long side', () => {
  assert.deepEqual(learnt(600), [0, 600_000, undefined]);
  assert.deepEqual(learnt(600, 629, 687), [2, 29_000, 58_000]);
});

test('the two renewals with which a restarted container resumes its lock leave no period', () => {
  const periodAfter = (...seconds) => learnt(0, 0.01, ...seconds)[2];
  assert.equal(periodAfter(8.75, 9), undefined);
  assert.equal(periodAfter(15, 30, 33), undefined);
  assert.equal(periodAfter(15, 30, 33, 33.25), undefined);
  assert.equal(periodAfter(15, 30, 33, 33.25, 48.25), 15_000);
});

test('a write that is no renewal changes nothing', () => {
  assert.deepEqual(learnt(2, 4, { renewed: 4, watched: true }), learnt(2, 4));
});

test('a new term, a new object or a clock that steps back starts afresh', () => {
  for (const change of [{ holder: 'next' }, { acquired: 1 }, { uid: 'new' }]) {
    const [, shortestMs, periodMs] = learnt(2, 4, { renewed: 30, ...change });
    assert.ok(shortestMs >= 29_000 && periodMs === undefined, JSON.stringify(change));
  }
  assert.deepEqual(learnt(2, 4, 3), [2, undefined, undefined]);
});

test("a renewal is overdue by the controller's clock, with a margin", () => {
  assert.equal(overdueAt({ seenAt: at(100) }, 10_000), at(113));
});

test('a renewal is more than that if it changes whose lock it is, or how it is freed', () => {
  assert.equal(isMereRenewal(lock(), lock({ renewed: 101, resourceVersion: '8' })), true);
  const changes = [
    { holder: 'next' },
    { acquired: 11 },
    { writer: 'x' },
    { durationSeconds: 4 },
    { offer: 'open' },
  ];
  for (const change of [...changes, { protection: 'x' }, stampedBy(pod())]) {
    assert.equal(isMereRenewal(lock(), lock(change)), false, JSON.stringify(change));
  }
});
