import assert from 'node:assert/strict';
import { test } from 'node:test';
import { additionTo, readHistory } from '../../../src/observe/rules/record.ts';

const workload = { namespace: 'ns', kind: 'Deployment', name: 'web' };
const ending = (id, more = {}) => ({
  ...{ id: String(id), time: '2030-01-01T00:00:00.000Z', pod: 'old', lock: 'ns/lock', mode: 'pre-stop' },
  ...{ cause: 'deleted', drainSeconds: 1, freedBy: 'hook', successor: 'next' },
  ...{ leaderlessSeconds: 1, savedSeconds: 0.1, ...more },
});
const withAll = (endings, first = { workload }) =>
  endings.reduce((stored, each) => ({ ...stored, ...additionTo(stored, each).fields }), first);

test('a history keeps five endings and totals all, also when one replica is far behind', () => {
  const burst = Array.from({ length: 30 }, (_, i) => ending(i));
  const { endings, totals } = withAll([...burst, ...burst]);
  assert.deepEqual(
    [endings.map(({ id }) => id).join(), totals],
    ['29,28,27,26,25', { handovers: 30, savedSeconds: 3 }],
  );
});

test('it does not grow', () => {
  const sizeAfter = (count) =>
    JSON.stringify(withAll(Array.from({ length: count }, (_, i) => ending(1000 + i)))).length;
  assert.equal(sizeAfter(900), sizeAfter(100));
});

test('the second replica gets the figures of the first, and writes nothing', () => {
  assert.deepEqual(additionTo(withAll([ending(1)]), ending(1, { savedSeconds: 9 })), { ending: ending(1) });
});

test('coming before an app that releases by itself saves nothing, but for a crash', () => {
  const savings = (...later) =>
    withAll([ending('own', { freedBy: 'app', savedSeconds: 0 }), ...later]).endings[0].savedSeconds;
  const hooks = Array.from({ length: 6 }, (_, i) => ending(i));
  assert.equal(savings(...hooks), 0);
  assert.equal(savings(ending(1, { freedBy: 'offer' })), 0);
  assert.equal(savings(ending(1, { cause: 'crashed', freedBy: 'controller' })), 0.1);
  assert.equal(savings(ending('no longer', { freedBy: 'controller' }), ...hooks), 0.1);
});

test('what a later release wrote is kept, and left out by the reader', () => {
  const later = [ending('a', { freedBy: 'magic' }), ending('b', { more: true })];
  const stored = withAll([ending(1)], { workload, endings: later });
  assert.deepEqual(stored.endings.slice(1), later);
  assert.deepEqual(readHistory(stored).endings, [ending(1), ending('b')]);
});

test('the reader takes anything', () => {
  for (const junk of [undefined, null, 7, [], {}, { workload: { name: 'web' } }])
    assert.equal(readHistory(junk), undefined);
  const endings = [null, 'text', ending(1, { time: 'soon' }), ending(2, { savedSeconds: -1 })];
  assert.deepEqual(readHistory({ workload, totals: { handovers: '3' }, endings }), {
    workload,
    totals: { handovers: 0, savedSeconds: 0 },
    endings: [ending(2, { savedSeconds: 0 })],
  });
});
