import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LockCache } from '../../../src/cluster/cache/locks.ts';
import { mockClocks } from '../clocks.ts';
import { lock, pod, UUID } from '../fixtures.ts';

/** Gives a function that passes a version to the cache as a watch would, and returns what is stored. */
function feeding(cache) {
  let before;
  return (more) => {
    const after = lock({ renewals: undefined, ...more });
    cache.accept(before, after);
    before = after;
    return cache.lease('ns/lock');
  };
}

test('a lock that a new list shows unchanged keeps the time at which it was first seen', (t) => {
  mockClocks(t);
  const show = feeding(new LockCache());
  const { seenAt } = show({ renewed: 50 }).renewals;
  t.mock.timers.tick(45_000);
  assert.equal(show({ renewed: 50 }).renewals.seenAt, seenAt);
  assert.equal(show({ renewed: 95 }).renewals.seenAt, seenAt + 45_000);
});

test('a lock points only to its current holder', () => {
  const cache = new LockCache();
  const show = feeding(cache);
  const keys = () => ['web-abc12', 'web-def34'].map((name) => cache.keysPointingTo(pod({ name })));
  show({});
  assert.deepEqual(keys(), [['ns/lock'], []]);
  const last = show({ holder: `web-def34_${UUID}` });
  assert.deepEqual(keys(), [[], ['ns/lock']]);
  cache.accept(last, undefined);
  assert.deepEqual(keys(), [[], []]);
});
