import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { render } from './helm.ts';

test('only replacePods: false drops the deletion and its right, and a missing key does not', () => {
  // Helm removes a key that is null, which leaves the values as --reuse-values does.
  for (const replacePods of [true, null, false]) {
    const { one, config } = render({ replacePods });
    const { rules } = one('ClusterRole', 'lease-handoff-elections');
    const mayDelete = rules.some(
      ({ resources, verbs }) => resources.includes('pods') && verbs.includes('delete'),
    );
    assert.deepEqual(
      [mayDelete, parseConfig(config).replacePods],
      [replacePods ?? true, replacePods ?? true],
    );
  }
});
