import assert from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as ms from '../../../src/model/timings.ts';

const ORDERS = {
  'a mark can be answered, and outlasts its shim': [
    'RAISE_LEAST_LEFT',
    'MARK_LEAST_LEFT',
    'SHIM_BUDGET',
    'MARK_MOST_LEFT',
    'MARK_LIFE',
  ],
  'the controller tries to prove a fence for longer than the shim does': ['SHIM_BUDGET', 'PROOF'],
  'a shim that asks for an offer outlasts a mark that was missed': ['MARK_LIFE', 'SHIM_PATIENCE'],
  'an offer is prolonged before the gate opens': ['PROLONG', 'GATE_MARGIN'],
  'a pod is fenced while its token works, and known while it is fenced': [
    'TOKEN_OUTLIVES_POD',
    'FENCE_OUTLIVES_POD',
    'REMEMBER_POD',
  ],
};
for (const [title, names] of Object.entries(ORDERS)) {
  test(title, () => {
    for (const [i, name] of names.slice(1).entries())
      assert.ok(ms[`${names[i]}_MS`] < ms[`${name}_MS`], `${names[i]} must be less than ${name}`);
  });
}

test('the shim has the same timings', () => {
  const files = globSync(join(import.meta.dirname, '../../../shim/**/*.go')).filter(
    (file) => !file.endsWith('_test.go'),
  );
  const source = files.map((file) => readFileSync(file, 'utf8')).join('');
  const valueOf = (name) => Number(RegExp(`${name} += "?([\\d.]+)`).exec(source)?.[1]);
  assert.equal(valueOf('longestHandoff') * 1000, ms.SHIM_BUDGET_MS);
  assert.equal(valueOf('longestSilence') * 1000, ms.SHIM_PATIENCE_MS);
  assert.ok(valueOf('shortestMark') > ms.MARK_LEAST_LEFT_MS);
});
