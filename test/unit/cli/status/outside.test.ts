/** What `status` says of a pod that the fence would not stop, and of naming a container. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renderStatus } from '../../../../src/cli/status/output/terminal.ts';
import { historyOf, HOOKED, LABEL, lock, LOCKS, pod, report, stamped } from './fixtures.ts';

const INSIDE = { 'lease-handoff.io/acts-outside-api': 'false' };
const textOf = (found) => renderStatus(found, 1000);

function reportOn(mode, annotations, { spec = {}, mayImpersonate = false }) {
  const web = pod({ labels: { [LABEL]: mode }, annotations }, { ...HOOKED, ...spec });
  const locks = [stamped(lock(), web)];
  return report(
    locks,
    [web],
    {},
    { reviewed: { mayImpersonate }, histories: [historyOf({ drainSeconds: 9 })] },
  );
}

for (const [reason, sign] of Object.entries({
  'acts-outside-api': { spec: { hostPID: true } },
  'may-impersonate': { mayImpersonate: true },
})) {
  test(`${reason} means after exit, unless the annotation that is named says otherwise`, () => {
    const found = reportOn('pre-stop', {}, sign);
    assert.equal(found.locks[0].release, 'after-exit');
    assert.match(textOf(found), RegExp(`after exit.*acts-outside-api: "false".*\\[${reason}]`));
    assert.equal(reportOn('pre-stop', INSIDE, sign).locks[0].release, 'before-stop');
  });

  test(`${reason} keeps pre-stop from being advised, unless the annotation says otherwise`, () => {
    assert.equal(reportOn('after-exit', {}, sign).preStopSuggestions.length, 0);
    assert.equal(reportOn('after-exit', INSIDE, sign).preStopSuggestions.length, 1);
  });
}

test('advice to name a lock asks for the only container that acts as leader', () => {
  const web = pod({ labels: { [LABEL]: 'after-exit' }, annotations: { [LOCKS]: 'other' } });
  assert.match(textOf(report([lock()], [web])), /only one that acts as leader.*elector sidecar/);
});
