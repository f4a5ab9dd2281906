import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { startupOf } from '../../../../src/cli/status/rules/timings.ts';
import {
  defined,
  HOOKED,
  LABEL,
  lock,
  pod,
  renewing,
  report,
  stamped,
  started,
  WAIT,
  waiter,
} from './fixtures.ts';

const covered = (metadata = {}, spec = {}) =>
  pod({ labels: { [LABEL]: 'pre-stop' }, ...metadata }, { ...HOOKED, ...spec });
const SLOW = renewing(26, { durationSeconds: 137 });
const RECREATE = { definitions: [defined({ strategy: { type: 'Recreate' } })] };

describe("a pod's start-up time", () => {
  const cases: [string, any, number, boolean][] = [
    ['runs until it is ready', started(pod(), { running: 3, ready: 12 }), 12, false],
    ['is when it ran, if its probe failed much later', started(pod(), { running: 3, ready: 9000 }), 3, false],
    ['is estimated after a restart', started(pod(), { running: 3, ready: 12, restartCount: 1 }), 30, true],
    ['is estimated with no times', pod(), 30, true],
  ];
  for (const [name, holder, seconds, estimated] of cases) {
    it(name, () => assert.deepEqual(startupOf(holder), { seconds, estimated }));
  }
});

describe('a longer wait', () => {
  const slowly = (holder) => started(holder, { running: 3, ready: 40 });
  const advised = (holder, fields = SLOW, setup = {}, more = {}) =>
    report([stamped(lock(fields), holder)], [holder], setup, more).waitSuggestions[0];

  it('is not advised where the default outlasts the start-up and the longest poll', () => {
    assert.equal(advised(started(pod(), { running: 3, ready: 12 })), undefined);
    assert.equal(advised(waiter(90, 'enabled')), undefined);
  });
  it('comes in one patch with the label where it does not', () => {
    const { suggestions, waitSuggestions } = report([lock(SLOW)], [slowly(pod())], { state: 'absent' });
    const change = { labels: { [LABEL]: 'enabled' }, annotations: { [WAIT]: '150s' } };
    assert.partialDeepStrictEqual(suggestions, [change]);
    assert.partialDeepStrictEqual(waitSuggestions, [{ ...change, seconds: 150, presentSeconds: 90 }]);
  });
  it('never rests on an estimate', () => {
    assert.equal(advised(slowly(pod()), { durationSeconds: 600 }), undefined);
    assert.equal(advised(pod(), renewing(40)), undefined);
  });
  it('stays within what the annotation takes', () => {
    assert.equal(advised(pod(), renewing(900, { durationSeconds: 3600 })).annotations[WAIT], '600s');
  });
  it("replaces the owner's wait only if that is too short, and would be granted", () => {
    assert.partialDeepStrictEqual(advised(waiter(20)), {
      presentSeconds: 20,
      annotations: { [WAIT]: '90s' },
    });
    assert.equal(advised(waiter(60)), undefined);
    assert.equal(advised(waiter(20), SLOW, {}, RECREATE), undefined);
  });
  it('goes into the target of a pod that has one, and counts from there', () => {
    const holder = slowly(pod({ labels: { app: 'web' } }));
    const withTarget = (target) => ({ targets: parseConfig(JSON.stringify({ targets: [target] })).targets });
    const old = { namespace: 'apps', selector: { matchLabels: { app: 'web' } }, election: 'after-exit' };
    const { target, annotations } = advised(holder, SLOW, withTarget(old));
    assert.deepEqual([target.election, target.wait, annotations], ['enabled', '150s', {}]);
    assert.equal(advised(holder, SLOW, withTarget(target)), undefined);
    assert.equal(report([], [holder], withTarget(target)).missedInjection.length, 1);
  });
});

describe('a pod that asks to wait', () => {
  const rowOf = (holder, fields = {}, setup = {}, more = {}) =>
    report([{ ...stamped(lock(SLOW), holder), ...fields }], [holder], setup, more).locks[0];

  it('has a gap, which grows if the wait is too short', () => {
    const gapOf = (seconds) => rowOf(started(waiter(seconds), { running: 1, ready: 2 })).gapSeconds;
    assert.deepEqual(
      [gapOf(90), gapOf(20)],
      [
        { min: 0, max: 1 },
        { min: 0, max: 40 },
      ],
    );
  });
  it('still holds the lock that it offers', () => {
    const { covered, wait } = rowOf(waiter(90), { offer: 'open' });
    assert.deepEqual([covered, wait], [true, { seconds: 90, state: 'waiting', reasons: [] }]);
  });
  it('takes only its own grace period if it will not wait', () => {
    const holder = waiter(90, 'after-exit');
    assert.equal(rowOf(holder).handoverSeconds.max, 120);
    assert.equal(rowOf(holder, { writer: 'kubert' }).handoverSeconds.max, 30);
  });

  const declined: [string, any, object?, object?, object?][] = [
    ['invalid-wait', covered({ annotations: { [WAIT]: 'soon' } })],
    ['no-wait', covered({ annotations: { [WAIT]: '90s' } })],
    ['no-wait', pod({ labels: { [LABEL]: 'enabled' } })],
    ['not-labelled', pod({ annotations: { [WAIT]: '90s' } })],
    ['elector-unsuited', waiter(90), { writer: 'kubert' }],
    ['no-stamp', waiter(90), { stamp: undefined }],
    ['gate-missing', waiter(90), {}, { gateMissing: true }],
    ['controller-down', waiter(90), {}, { controllerDown: true }],
    ['no-successor', waiter(90), {}, {}, RECREATE],
  ];
  for (const [reason, holder, fields, setup, more] of declined) {
    it(`is told why it will not: ${reason}`, () => {
      const { wait, gapSeconds } = rowOf(holder, fields, setup, more);
      assert.deepEqual(
        [wait.state, wait.reasons.map((r) => r.code), gapSeconds],
        ['declined', [reason], null],
      );
    });
  }
});

it("the takeover adds the standby's poll to the handover, and two for an expiry", () => {
  const timesOf = (holder) => {
    const [row] = report([stamped(lock(SLOW), holder)], [holder]).locks;
    return [row.handoverSeconds.max, row.takeoverSeconds.max];
  };
  assert.deepEqual(timesOf(covered()), [2, 60]);
  assert.deepEqual(timesOf(pod()), [167, 283]);
});
