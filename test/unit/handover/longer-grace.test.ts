import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withLongerGrace } from '../../../src/handover/rules/longer-grace.ts';
import { DELETING, pod } from '../fixtures.ts';

function deleted(deletionGracePeriodSeconds: number, flags = ['--wait=60'], phase = 'Running') {
  const command = ['/.lease-handoff/shim', 'pre-stop', '--grace=10', ...flags];
  return pod({
    metadata: { ...DELETING, deletionGracePeriodSeconds },
    spec: { containers: [{ name: 'app', lifecycle: { preStop: { exec: { command } } } }] },
    status: { phase },
  });
}

test('only a running pod that waits, and was deleted with more than its lengthened period, has longerGrace', () => {
  for (const other of [
    deleted(70),
    deleted(60),
    deleted(71, []),
    deleted(71, undefined, 'Failed'),
    undefined,
  ]) {
    assert.equal(withLongerGrace(undefined, other), undefined);
  }
  const standby = withLongerGrace(undefined, deleted(71));
  assert.deepEqual([standby.longerGrace, standby.release, standby.locks], [true, 'never', []]);
});

test("a leader's Leader keeps all else", () => {
  const spec: any = { release: 'before-stop', wait: 'granted', locks: [{ name: 'lock' }] };
  assert.deepEqual(withLongerGrace(spec, deleted(300)), { ...spec, longerGrace: true });
});
