import assert from 'node:assert/strict';
import { test } from 'node:test';
import { titleOf } from '../../../../src/cli/status/commands.ts';

test("a workload's title has nothing that a shell would run", () => {
  const title = (name) => titleOf({ namespace: 'ns', kind: 'Widget', name });
  assert.equal(title('web.v1-a'), 'widget/web.v1-a in ns');
  assert.equal(title('x;$(id)'), 'widget/x___id_ in ns');
});
