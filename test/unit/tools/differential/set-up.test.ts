import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ACTIONS, draw, drawBatches } from '../../../tools/differential/set-up.ts';

const batches = drawBatches('test', 290, 25, ACTIONS);

test("a set-up's own seed repeats it, with its action", () => {
  assert.equal(new Set(batches.flat().map(({ seed }) => seed)).size, 290);
  for (const setUp of batches.flat()) assert.deepEqual(draw(setUp.seed), setUp);
});

test('only the chosen endings are drawn, and one that an action never has is an error', () => {
  const drawn = drawBatches('test', 10, 5, ['nothing'], ['forced-delete']).flat();
  assert.deepEqual(new Set(drawn.map(({ ending }) => ending)), new Set(['forced-delete']));
  assert.throws(() => drawBatches('test', 1, 1, ['api-outage'], ['crash']), /api-outage: crash/);
});

test('each batch has one action, and a full run has them all', () => {
  const actions = batches.map((batch) => [...new Set(batch.map(({ action }) => action))].join());
  assert.deepEqual(new Set(actions), new Set(ACTIONS));
});
