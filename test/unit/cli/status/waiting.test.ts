import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { startupOf } from '../../../../src/cli/status/rules/timings.ts';
import {
  defined,
  HOOKED,
  LABEL,
  lock,
  ownedBy,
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
const stateful = { name: 'db-0', ...ownedBy('StatefulSet', 'db') };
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

describe('the advised wait', () => {
  const advised = (holder, fields = SLOW, setup = {}, more = {}) =>
    report([stamped(lock(fields), holder)], [holder], setup, more).waitSuggestions[0];

  it('outlasts the start-up and the longest poll, also for a covered workload', () => {
    const holder = started(covered(), { running: 3, ready: 12 });
    const { seconds, labels, annotations, retryPeriod } = advised(holder);
    assert.deepEqual([seconds, labels, annotations], [110, {}, { [WAIT]: '110s' }]);
    assert.deepEqual(retryPeriod, { seconds: 26, estimated: false });
    assert.deepEqual(report([stamped(lock(SLOW), holder)], [holder]).suggestions, []);
  });
  it('rests on a marked estimate where no renewal was seen', () => {
    assert.deepEqual(advised(covered(), { durationSeconds: 137 }).retryPeriod, {
      seconds: 35,
      estimated: true,
    });
  });
  it('stays within what the annotation takes', () => {
    assert.equal(advised(covered(), renewing(900, { durationSeconds: 3600 })).annotations[WAIT], '600s');
  });
  it('brings the label along, before the install and any stamp', () => {
    const [{ labels }] = report([lock()], [pod({}, { hostNetwork: true })], {
      state: 'absent',
    }).waitSuggestions;
    assert.deepEqual(labels, { [LABEL]: 'after-exit' });
  });
  it('replaces a wait only if that is seen to be too short', () => {
    assert.equal(advised(waiter(20)).presentSeconds, 20);
    assert.equal(advised(waiter(60)), undefined);
    assert.equal(advised(waiter(20), { durationSeconds: 137 }), undefined);
  });
  it('is given to a StatefulSet only with a standby', () => {
    const leader = covered(stateful);
    const locks = [stamped(lock({ ...SLOW, holder: 'db-0' }), leader)];
    const advisedWith = (...others) => report(locks, [leader, ...others]).waitSuggestions.length;
    const leaving = covered({ ...stateful, name: 'db-1', deletionTimestamp: '2026-01-01T12:00:00Z' });
    assert.deepEqual(
      [advisedWith(), advisedWith(leaving), advisedWith(covered({ ...stateful, name: 'db-1' }))],
      [0, 0, 1],
    );
  });

  it('is not worth a hook beside a standby that polls often', () => {
    const pods = [covered(), covered({ name: 'web-7d4b9c6f5-other' })];
    const advisedWith = (fields, count) =>
      report([stamped(lock(fields), pods[0])], pods.slice(0, count)).waitSuggestions.length;
    assert.deepEqual(
      [advisedWith(renewing(2), 2), advisedWith(renewing(2), 1), advisedWith(SLOW, 2)],
      [0, 1, 1],
    );
  });
  it('goes into the target of a pod that has one, and counts from there', () => {
    const holder = pod({ labels: { app: 'web' } });
    const withTarget = (target) => ({ targets: parseConfig(JSON.stringify({ targets: [target] })).targets });
    const old = { namespace: 'apps', selector: { matchLabels: { app: 'web' } }, election: 'after-exit' };
    const { target, annotations } = advised(holder, SLOW, withTarget(old));
    assert.deepEqual([target.wait, annotations], ['140s', {}]);
    assert.equal(advised(holder, SLOW, withTarget(target)), undefined);
    assert.equal(report([], [holder], withTarget(target)).missedInjection.length, 1);
  });

  const claim = { volumes: [...HOOKED.volumes, { name: 'data', persistentVolumeClaim: {} }] };
  const never: [string, any, object?, object?, object?][] = [
    ['an elector that steps down', covered(), { writer: 'kubert' }],
    ['an elector that applies', covered(), { applied: true }],
    ['clear: remove', covered({ annotations: { 'lease-handoff.io/clear': 'remove' } })],
    ['a ConfigMap lock', covered(), { kind: 'ConfigMap' }, { configMapLocks: ['apps'] }],
    ['a Lease too short for a stamp', covered(), { durationSeconds: 3 }],
    ["a database's Lease", covered({ labels: { [LABEL]: 'after-exit', 'cnpg.io/cluster': 'web' } })],
    ['Recreate', covered(), {}, {}, RECREATE],
    ['a volume that the replacement needs', covered({}, claim)],
    ['a pod with no token', pod({}, { volumes: [] })],
    ['a pod that opted out', pod({ labels: { [LABEL]: 'disabled' } })],
    ['preStop off', covered(), {}, { preStop: false }],
    ['no gate', covered(), {}, { gateMissing: true }],
    ["the install's namespace", covered(), {}, { namespace: 'apps' }],
    ['a namespace that is not watched', covered(), {}, { namespaces: ['x'] }],
  ];
  for (const [name, holder, fields = {}, setup, more] of never) {
    it(`is none for ${name}`, () => assert.equal(advised(holder, fields, setup, more), undefined));
  }
  it('is none for a writer that is not the pod', () => {
    const held = lock({ stamp: { type: 'not-a-pod', writer: 'not-a-pod' } });
    assert.deepEqual(report([held], [covered()]).waitSuggestions, []);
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
