import assert from 'node:assert/strict';
import { test } from 'node:test';
import { draw, type SetUp } from '../../../tools/differential/set-up.ts';
import { judge, latenessOf, type Outcome, type Run } from '../../../tools/differential/verdict.ts';

const PLAIN: SetUp = {
  ...draw('test/nothing/0'),
  ...{ ending: 'delete', stops: 'drains', lease: 10, hook: 'none', strategy: 'surge', limited: false },
};

/** The times are seconds since the ending. */
function run(pod: string, times: Record<string, number>, more: Partial<Run> = {}): Run {
  const all = Object.entries({ dueAt: -60, startedAt: -59, lastAt: 60, ...times });
  const inMs = Object.fromEntries(all.map(([name, at]) => [name, at * 1000]));
  return {
    pod,
    container: 'app',
    native: false,
    terms: [pod],
    exited: false,
    frozen: false,
    ...inMs,
    ...more,
  };
}

/** The pod `old` writes each second up to `last`, and `new` from `first` on. */
function side({ last = 0, first = 1, life = last, lock = 'lock', successor = {}, more = [] } = {}): Outcome {
  const writes = [];
  for (let second = -5; second <= 60; second++) {
    const write = { at: second * 1000, lock: 'lock' };
    if (second <= last) writes.push({ ...write, pod: 'old', term: 'old', revision: writes.length });
    if (second >= first) writes.push({ ...write, lock, pod: 'new', term: 'new', revision: writes.length });
  }
  const runs = [run('old', { deletedAt: 0, sigtermAt: 0, lastAt: life }), run('new', successor), ...more];
  return { started: true, settled: true, from: 0, to: 60_000, writes, runs };
}

const rules = (ours: Outcome, control: Outcome, setUp: Partial<SetUp> = {}): string[] =>
  judge({ ...PLAIN, ...setUp }, ours, control).map(({ rule }) => rule);

test('a gap may be 5 s and a poll longer', () => {
  assert.deepEqual(rules(side({ first: 9 }), side({ first: 2 })), []);
  assert.deepEqual(rules(side({ first: 10 }), side({ first: 2 })), ['gap']);
});

test('a lock that nobody takes has a gap until the record ends', () => {
  assert.deepEqual(rules({ ...side({ first: Infinity }), settled: false }, side()), ['no handover', 'gap']);
});

test("the successor's start-up is excused, up to 30 s, but not a late creation", () => {
  const starting = (dueAt: number, startedAt: number) =>
    side({ first: startedAt + 1, successor: { dueAt, startedAt } });
  assert.deepEqual(rules(starting(0, 20), side()), []);
  assert.deepEqual(rules(starting(0, 40), side()), ['gap']);
  assert.deepEqual(rules(starting(19, 20), side()), ['gap']);
  assert.deepEqual(rules(starting(19, 20), side(), { limited: true }), []);
});

test('a start-up is no excuse while a standby runs', () => {
  const ours = side({ first: 13, successor: { dueAt: 0, startedAt: 12 }, more: [run('standby', {})] });
  assert.deepEqual(rules(ours, side()), ['gap']);
});

test("under Recreate the old pod's removal is excused, but not a drain in which it cannot write", () => {
  const recreate = { ending: 'rollout', strategy: 'recreate' } as const;
  const ours = (life: number) => side({ life, first: 14, successor: { dueAt: 12, startedAt: 13 } });
  assert.deepEqual(rules(ours(0), side(), recreate), []);
  assert.deepEqual(rules(ours(11), side({ last: 11, first: 12 }), recreate), ['gap']);
});

test('a late write fails, by its revision and whatever its time', () => {
  const ours = side({ last: 5, first: 6 });
  ours.writes.findLast(({ pod }) => pod === 'old').revision += 1.5;
  assert.deepEqual(rules(ours, side({ last: 5, first: 6 })), ['late write']);
});

test('an app that stops renewing may overlap only between its expiry and the end of the control', () => {
  const silent = { stops: 'stops-renewing' } as const;
  const lucky = side({ last: 12, first: 13 });
  assert.deepEqual(rules(side({ last: 12, first: 10 }), lucky, silent), []);
  assert.deepEqual(rules(side({ last: 12, first: 10 }), lucky), ['late write']);
  assert.deepEqual(rules(side({ last: 12, first: 3 }), lucky, silent), ['late write']);
  assert.deepEqual(rules(side({ last: 30, first: 10 }), side({ last: 5, first: 10 }), silent), [
    'late write',
    'SIGKILL',
  ]);
});

test('the old version may work beside a renamed lock for as long as it takes to stop', () => {
  const renamed = (last: number, life: number) => side({ last, life, first: -1, lock: 'renamed' });
  assert.deepEqual(rules(renamed(12, 12), side({ last: 12, first: 13, lock: 'renamed' })), []);
  assert.deepEqual(rules(renamed(25, 0), renamed(0, 0)), ['overlap']);
});

test('every container has 2 s of tolerance after SIGTERM, and a frozen one 2 s more for rounding', () => {
  const sidecar = (lastAt: number, frozen = false) =>
    side({ more: [run('old', { sigtermAt: 0, lastAt }, { container: 'proxy', terms: [], frozen })] });
  assert.deepEqual(rules(sidecar(7), sidecar(5)), []);
  assert.deepEqual(rules(sidecar(7.5), sidecar(5)), ['SIGKILL']);
  assert.deepEqual(rules(sidecar(9, true), sidecar(5, true)), []);
  assert.deepEqual(rules(sidecar(10, true), sidecar(5, true)), ['SIGKILL']);
});

test('a native sidecar does not live longer because the app ended sooner', () => {
  const native = (life: number, lastAt: number) =>
    side({
      life,
      more: [run('old', { sigtermAt: life, lastAt }, { container: 'proxy', terms: [], native: true })],
    });
  assert.deepEqual(rules(native(1, 12), native(6, 12)), []);
  assert.deepEqual(rules(native(6, 18), native(6, 12)), ['SIGKILL']);
});

test('a pod that does not start fails, and so does a control that proves nothing', () => {
  const none = { started: false, settled: false, from: 0, to: 0, writes: [], runs: [] };
  assert.deepEqual(rules(none, side()), ['no pod']);
  assert.deepEqual(rules(side(), none), ['broken control']);
});

test("the limits grow by as much as the node was late with a control's SIGKILL", () => {
  const setUp = { ...PLAIN, grace: 12, hook: 'sleep' } as const;
  assert.equal(latenessOf(setUp, side({ life: 6 })), 0);
  assert.equal(latenessOf(setUp, side({ life: 10 })), 1000);
  assert.equal(judge(setUp, side({ life: 12 }), side({ life: 9 })).length, 1);
  assert.deepEqual(judge(setUp, side({ life: 12 }), side({ life: 9 }), 1000), []);
});

const LOST = { action: 'lost-node', ending: 'disaster', replicas: 1 } as const;

/** The old leader falls silent at 0. Its pod is deleted at that second, if at all. */
function silent(first: number, deletedAt?: number): Outcome {
  const old = run('old', { lastAt: 8, ...(deletedAt && { deletedAt }) });
  return { ...side({ first }), runs: [old, run('new', {})] };
}

test('a leader on a lost node loses neither its lock nor its pod before its lease is over', () => {
  assert.deepEqual(rules(silent(13, 10), silent(50), LOST), []);
  assert.deepEqual(rules(silent(13, 5), silent(50), LOST), ['pod deleted']);
  assert.deepEqual(rules(silent(6), silent(50), LOST), ['too early']);
});

test('no leader loses its pod to an outage or a crash', () => {
  assert.deepEqual(rules(silent(25, 22), silent(30), { ...LOST, action: 'api-outage' }), ['pod deleted']);
  assert.deepEqual(rules(silent(13, 10), silent(13), { ending: 'crash' }), ['pod deleted']);
});

test('one write that a lost node resends is excused, but only where a standby would have met it too', () => {
  const resent = (count: number): Outcome => {
    const ours = silent(13);
    const late = { at: 45_000, lock: 'lock', pod: 'old', term: 'old' };
    for (let n = 0; n < count; n++) ours.writes.push({ ...late, revision: 1000 + n });
    return ours;
  };
  assert.deepEqual(rules(resent(1), silent(13), { ...LOST, replicas: 2 }), []);
  assert.deepEqual(rules(resent(2), silent(13), { ...LOST, replicas: 2 }), ['late write']);
  assert.deepEqual(rules(resent(1), silent(50), LOST), ['late write']);

  const resumed = { ...resent(1), writes: resent(1).writes.map((write) => ({ ...write, pod: 'old' })) };
  assert.deepEqual(rules({ ...resumed, freed: false }, silent(50), LOST), []);
  assert.deepEqual(rules({ ...resumed, freed: true }, silent(50), LOST), ['late write']);
});

test('a gap may be a lease longer only where chance decides that, and a grace period only after a wait', () => {
  const cases: [Partial<SetUp>, number][] = [
    [{ action: 'api-outage', replicas: 2 }, 10],
    [{ action: 'api-outage', replicas: 1 }, 0],
    [{ ending: 'forced-delete', stops: 'releases' }, 10],
    [{ ending: 'forced-delete' }, 0],
    [{ action: 'lost-node', mode: 'enabled', grace: 12 }, 12],
    [{ action: 'lost-node', mode: 'after-exit', wait: 0, grace: 12 }, 0],
  ];
  for (const [setUp, more] of cases) {
    assert.deepEqual(rules(side({ first: 9 + more }), side({ first: 2 }), setUp), []);
    assert.deepEqual(rules(side({ first: 10 + more }), side({ first: 2 }), setUp), ['gap']);
  }
});

test('a leader that is replaced on a lost node may live for its grace period', () => {
  const living = (lastAt: number): Outcome => ({
    ...silent(13),
    runs: [run('old', { deletedAt: 10, sigtermAt: 40, lastAt }), run('new', {})],
  });
  assert.deepEqual(rules(living(47), silent(50), { ...LOST, grace: 5 }), []);
  assert.deepEqual(rules(living(48), silent(50), { ...LOST, grace: 5 }), ['SIGKILL']);
});
