import assert from 'node:assert/strict';
import { test } from 'node:test';
import { mergeValues } from '../../lab/values.ts';

test('maps are merged and lists joined', () => {
  const merged = mergeValues({ list: ['a'], map: { x: false } }, { list: ['a', 'b'], map: { y: 0 } });
  assert.deepEqual(merged, { list: ['a', 'b'], map: { x: false, y: 0 } });
});

test('a disagreement names the value', () => {
  assert.throws(() => mergeValues({ map: { x: 1 } }, { map: { x: 2 } }), /values\.map\.x/);
});
