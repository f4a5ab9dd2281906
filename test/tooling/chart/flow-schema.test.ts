/** Which calls the schemas match is tested on the API server, in test/install/narrow-install.test.ts. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { render } from './helm.ts';

test('there is no FlowSchema unless it is asked for', () => {
  const { all } = render();
  assert.deepEqual([...all('FlowSchema'), ...all('PriorityLevelConfiguration')], []);
});

test('the controller and the elections each get a level, and the latter only in the listed namespaces', () => {
  for (const [namespaces, expected] of [
    [[], ['*']],
    [
      ['a', '123', 'a'],
      ['a', '123'],
    ],
  ]) {
    const { all, one } = render({ flowSchema: { enabled: true }, namespaces });
    assert.deepEqual(
      all('FlowSchema').map(({ spec }) => spec.priorityLevelConfiguration.name),
      all('PriorityLevelConfiguration').map(({ metadata }) => metadata.name),
    );
    const [leases] = one('FlowSchema', 'lease-handoff-elections').spec.rules[0].resourceRules;
    assert.deepEqual(leases.namespaces, expected);
  }
});
