import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Turns } from '../../../../src/cluster/client/turns.ts';

test('a call that has waited too long is not made, and the line goes on after a failure', async (t) => {
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const turns = new Turns(1);
  const hung = Promise.withResolvers();
  const calls = [turns.take('a', () => hung.promise), turns.take('a', async () => 'stale')];
  now = 11_000;
  calls.push(turns.take('a', async () => 'fresh'));
  assert.equal(await turns.take('b', async () => 'other'), 'other');
  hung.reject(new Error('hung'));
  const results = await Promise.allSettled(calls);
  assert.deepEqual(
    results.map((result) => (result.status === 'fulfilled' ? result.value : result.reason.message)),
    ['hung', "timed out behind the same pod's other calls", 'fresh'],
  );
});
