import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { pino } from 'pino';
import { Queue } from '../../../src/cluster/queue.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';

function manual(slots, longestRetryMs) {
  const runs = [];
  const worker = (key) => {
    runs.push({ key, ...Promise.withResolvers() });
    return runs.at(-1).promise;
  };
  const queue = new Queue(worker, pino({ level: 'silent' }), longestRetryMs);
  queue.setConcurrency(slots);
  const keys = async () => (await settle(), runs.map(({ key }) => key).join(''));
  return { queue, runs, keys };
}

test('keys wait for a slot, and one that changes while it runs is run once more', async () => {
  const { queue, runs, keys } = manual(0);
  for (const key of 'aabc') queue.add(key);
  assert.equal(await keys(), '');
  queue.setConcurrency(2);
  for (const key of 'aa') queue.add(key);
  assert.equal(await keys(), 'ab');
  runs[1].resolve();
  assert.equal(await keys(), 'abc');
  runs[2].resolve();
  assert.equal(await keys(), 'abc');
  runs[0].resolve();
  assert.equal(await keys(), 'abca');
});

test('a failure is retried later and later up to a limit or as the server asks, however often the key is added', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  t.mock.method(Math, 'random', () => 0.6);
  const { queue, runs, keys } = manual(1, 250);
  queue.add('a');
  const down = [40, 80, 160, 200, 200].map((pause) => [new Error('down'), pause]);
  for (const [error, pause] of [...down, [new ApiError(429, 'busy', 2000), 2600]]) {
    const before = await keys();
    runs.at(-1).reject(error);
    await settle();
    queue.add('a');
    t.mock.timers.tick(pause - 1);
    assert.equal(await keys(), before);
    t.mock.timers.tick(1);
    assert.equal(await keys(), `${before}a`);
  }
});

test('a hurried key does not wait out its pause, even if it fails just afterwards', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { queue, runs, keys } = manual(1);
  queue.add('a');
  await keys();
  runs[0].reject(new Error('down'));
  assert.equal(await keys(), 'a');
  queue.hurry('a');
  assert.equal(await keys(), 'aa');
  queue.hurry('a');
  runs[1].reject(new Error('down'));
  assert.equal(await keys(), 'aaa');
  runs[2].reject(new Error('down'));
  assert.equal(await keys(), 'aaa');
});
