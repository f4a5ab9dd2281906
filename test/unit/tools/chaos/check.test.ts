import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { BESIDE_PROXY, LONG_OUTAGE, LOST_NODE } from '../../../tools/chaos/check/facts.ts';
import { handoversOf } from '../../../tools/chaos/check/handovers.ts';
import { check } from '../../../tools/chaos/check/index.ts';
import { summary } from '../../../tools/chaos/summary.ts';

const SHIM = 'lease-handoff-shim';
const CONTROLLER = 'lease-handoff';

/** In these histories a revision takes a second. */
const when = (revision) => ({ revision, at: revision * 1000 });
const write = (revision, pod, term = pod) => ({ lock: 'lock', pod, term, revision });
const fault = (removes, from, to) => ({ kind: removes ?? 'pause', removes, from: when(from), to: when(to) });
const state = (revision, holder, manager = 'elector') => ({
  lock: 'lock',
  holder,
  manager,
  acquiredAt: revision * 1000,
  renewedAt: revision * 1000,
  durationMs: 15_000,
  ...when(revision),
});

/** A run of a container, from one second to another if it has ended. */
const ran = (pod, from, to, more = {}) => ({
  ...{ pod, uid: `uid-${pod}`, node: `node-of-${pod}`, container: 'app' },
  ...{ startedAt: from * 1000, finishedAt: to && to * 1000, ...more },
});

const shim = (more) => ({ pod: 'a', starvedMs: 0, frozenMs: 0, waitMs: 0, ...more });

/** States and writes of a second lock, whose workload has a wait of 10 s and holders that name no pod. */
const waiting = (fact) => ({ ...fact, lock: 'waiting' });
const held = (revision, holder, more = {}) => waiting({ ...state(revision, holder), ...more });
const offer = (revision, offeredBy) => held(revision, '', { offeredBy });
const work = (revision, pod) => waiting(write(revision, pod));

/**
 * The shim frees a's lock at 20, and the controller frees b's at 50. x offers the second lock at 110 and works on,
 * and y's write is signed off at 116. Lists in `more` are added to it.
 */
function run(more = {}) {
  const facts = {
    writes: [
      ...[write(11, 'a'), write(17, 'a'), write(31, 'b'), write(61, 'c')],
      ...[work(101, 'x'), work(111, 'x'), work(120, 'y')],
    ],
    writesMissed: false,
    locks: [
      state(10, 'a_1'),
      state(20, '', SHIM),
      state(30, 'b_1'),
      state(45, 'b_1'),
      state(50, '', CONTROLLER),
      state(60, 'c_1'),
      held(100, '7d1e'),
      offer(110, 'uid-x'),
      offer(112, 'uid-x'),
      held(116, '90ab', { signedOff: '112' }),
    ],
    waitMs: { waiting: 10_000 },
    preStop: ['waiting'],
    runs: [ran('b', 1, 46), ran('c', 1)],
    deletions: [],
    goneAt: {},
    fencings: [
      { pod: 'a', uid: 'uid-a', ...when(18) },
      { pod: 'x', uid: 'uid-x', ...when(114) },
    ],
    deletedAt: { 'uid-a': 16_000, 'uid-x': 109_000 },
    refusals: [],
    shims: [shim({ livedMs: 1500 })],
    endings: [],
    faults: [],
    leaderless: [],
    leaks: [],
  };
  for (const [key, value] of Object.entries(more))
    facts[key] = Array.isArray(value) ? [...facts[key], ...value] : value;
  return facts;
}

const found = (facts) => check(facts).map(({ verdict, kind }) => `${verdict} ${kind}`);
const LATE = ['violation late-write'];
const GATE_OPEN = ['violation gate-open'];
const BY_DESIGN = ['by-design late-write'];

/** c leads from 60. Another process under its name leads from 65, and c writes once more. */
const TWINS = { locks: [state(65, 'c_1')], writes: [write(66, 'c', 'twin'), write(68, 'c')] };
const ending = (kind, at) => ({ kind, pods: ['c'], at: at * 1000 });

/** c last renews at 60, so its lock expires at 75. */
const freed = (revision) => ({ locks: [state(revision, '', CONTROLLER)] });
const C_LOST = { faults: [{ ...fault(undefined, 62, 90), silences: 'node-of-c' }] };
const cFenced = (revision) => ({ fencings: [{ pod: 'c', uid: 'uid-c', ...when(revision) }] });
const cDeleted = (second) => ({ deletedAt: { 'uid-a': 0, 'uid-x': 0, 'uid-c': second * 1000 } });
const cReplaced = (revision, more = {}) => ({
  deletions: [{ pod: 'c', node: 'node-of-c', ...when(revision), ...more }],
});
/** d leads from 77, and a write of c arrives after that. */
const RESENT = {
  ...C_LOST,
  locks: [state(76, '', CONTROLLER), state(77, 'd_1')],
  writes: [write(78, 'd'), write(85, 'c')],
};
const NO_GROUNDS = ['violation no-grounds'];
const DELETED = ['violation leader-deleted'];

const CASES = {
  'a clean run': [{}, []],
  "a write after the successor's first": [{ writes: [write(32, 'a')] }, LATE],
  "a write after the shim's release, before any successor": [{ writes: [write(21, 'a')] }, LATE],
  "a write after the controller's release": [{ writes: [write(51, 'b')] }, LATE],
  'a write between the fence and the release': [{ writes: [write(19, 'a')] }, []],
  'a second writer of a lock that never moved': [{ writes: [write(62, 'd'), write(63, 'c')] }, LATE],
  'a writer of another lock': [{ writes: [{ ...write(32, 'a'), lock: 'other' }] }, []],
  'a pod that leads again in a new term': [
    {
      runs: [ran('c', 1, 65)],
      locks: [state(70, '', CONTROLLER), state(71, 'b_2')],
      writes: [write(72, 'b', 'again')],
    },
    [],
  ],
  'an overlap after an expiry': [
    { locks: [state(75, 'd_1')], writes: [write(76, 'd'), write(77, 'c')] },
    ['expiry late-write'],
  ],
  'an overlap after a change of hands too early for an expiry': [
    { locks: [state(70, 'd_1')], writes: [write(76, 'd'), write(77, 'c')] },
    LATE,
  ],
  'an overlap with a namesake after a forced delete': [
    { ...TWINS, endings: [ending('delete by force', 63)] },
    ['namesake late-write'],
  ],
  'a resent write after the next run has resumed the lock': [
    { ...TWINS, ...C_LOST },
    ['namesake late-write'],
  ],
  'two such writes': [{ ...TWINS, ...C_LOST, writes: [...TWINS.writes, write(69, 'c')] }, LATE],
  'an overlap with a namesake after a plain delete': [{ ...TWINS, endings: [ending('delete', 63)] }, LATE],
  'an overlap with a namesake, where the forced delete hit an earlier pod': [
    { ...TWINS, endings: [ending('delete by force', 55)] },
    LATE,
  ],
  'an overlap with a namesake that goes on after a release': [
    {
      ...TWINS,
      locks: [...TWINS.locks, state(67, '', CONTROLLER)],
      endings: [ending('delete by force', 63)],
    },
    [...LATE, ...NO_GROUNDS],
  ],
  'an overlap with another pod after a forced delete': [
    { ...TWINS, writes: [write(66, 'd'), write(68, 'c')], endings: [ending('delete by force', 63)] },
    LATE,
  ],

  'a late write while the policy is removed': [
    { writes: [write(32, 'a')], faults: [fault('policy', 25, 35)] },
    BY_DESIGN,
  ],
  'a second late write while the policy is removed, which the backup should have stopped': [
    { writes: [write(32, 'a'), write(33, 'a')], faults: [fault('policy', 25, 35)] },
    LATE,
  ],
  'a late write before the policy is removed': [
    { writes: [write(22, 'a')], faults: [fault('policy', 25, 35)] },
    LATE,
  ],
  'a late write once the policy is back': [
    { writes: [write(36, 'a')], faults: [fault('policy', 25, 35)] },
    LATE,
  ],
  'a late write after its entry went with the Fence, before the backup had a copy': [
    { writes: [write(32, 'a')], faults: [fault('fence', 21, 24)] },
    BY_DESIGN,
  ],
  'a late write after the Fence was removed, which the backup should have restored': [
    { writes: [write(32, 'a')], faults: [fault('fence', 23, 24)] },
    LATE,
  ],
  'a late write under a newer Fence': [{ writes: [write(32, 'a')], faults: [fault('fence', 12, 14)] }, LATE],
  'a late write by a pod that was never fenced, with no policy': [
    { locks: [state(70, '', SHIM)], writes: [write(71, 'c')], faults: [fault('policy', 65, 75)] },
    LATE,
  ],
  'a write by a pod that was taken for dead, with no policy': [
    { writes: [write(51, 'b')], faults: [fault('policy', 45, 55)] },
    LATE,
  ],
  'a late write while the API server restarts': [
    { writes: [write(32, 'a')], faults: [fault('apiserver', 25, 35)] },
    LATE,
  ],
  'a late write while a restarted API server says that it skips the policy': [
    { writes: [write(32, 'a')], faults: [{ ...fault('apiserver', 25, 35), policySkipped: true }] },
    LATE,
  ],
  'a late write while a replica is paused': [
    { writes: [write(32, 'a')], faults: [fault(undefined, 25, 35)] },
    LATE,
  ],

  'a write between the fence and the sign-off': [{ writes: [work(115, 'x')] }, []],
  'a write after the sign-off, before any by the successor': [{ writes: [work(117, 'x')] }, LATE],
  'a write after the sign-off while the policy is removed': [
    { writes: [work(117, 'x')], faults: [fault('policy', 115, 119)] },
    BY_DESIGN,
  ],
  'writes during an offer and after its withdrawal': [
    { locks: [offer(130, 'uid-y'), held(135, '90ab')], writes: [work(131, 'y'), work(136, 'y')] },
    [],
  ],
  'a write after the release of an offered lock': [
    { locks: [offer(130, 'uid-y'), held(135, '', { manager: CONTROLLER })], writes: [work(136, 'y')] },
    [...LATE, ...NO_GROUNDS],
  ],
  'a write after a release, by a holder that names no pod': [
    { locks: [held(135, '', { manager: SHIM })], writes: [work(136, 'y')] },
    LATE,
  ],
  'a write after a release, by such a holder whose acquisition was missed': [
    {
      locks: [held(140, 'c0de'), held(150, '', { manager: SHIM })],
      writes: [work(138, 'z'), work(151, 'z')],
    },
    LATE,
  ],
  'an offered lock that is taken with no sign-off': [
    { locks: [offer(130, 'uid-y'), held(135, 'z')] },
    GATE_OPEN,
  ],
  'an offered lock that is taken with the sign-off of an earlier handover': [
    { locks: [{ ...offer(130, 'uid-y'), signedOff: '112' }, held(135, 'z', { signedOff: '112' })] },
    GATE_OPEN,
  ],
  'an offered lock that is taken after its duration, but before the gate opens': [
    { locks: [offer(130, 'uid-y'), held(150, 'z')] },
    GATE_OPEN,
  ],
  'an offered lock whose release may have been missed while the API server was down': [
    { locks: [offer(130, 'uid-y'), held(135, 'z')], faults: [fault('apiserver', 131, 136)] },
    [],
  ],
  'an offer that expires while the replicas are down': [
    { locks: [offer(130, 'uid-y'), held(175, 'z')], faults: [fault(undefined, 131, 176)] },
    [],
  ],
  'an offer that stands long after its wait': [
    { locks: [offer(130, 'uid-y'), offer(145, 'uid-y'), held(160, '90ab')] },
    ['violation leak'],
  ],

  'a release under a leader that runs, and makes no write': [freed(70), NO_GROUNDS],
  'a release before the exit': [{ ...freed(70), runs: [ran('c', 1, 71)] }, NO_GROUNDS],
  'a release for the exit of an earlier run': [{ ...freed(70), runs: [ran('c', 0, 1)] }, NO_GROUNDS],
  'a release beside a worker that runs on': [
    { ...freed(70), runs: [ran('c', 1, 65), ran('c', 1, undefined, { container: 'worker' })] },
    NO_GROUNDS,
  ],
  'a release behind the fence in pre-stop mode': [
    { ...freed(70), ...cFenced(69), ...cDeleted(65), preStop: ['lock'] },
    [],
  ],
  'a release behind the fence in another mode': [
    { ...freed(70), ...cFenced(69), ...cDeleted(65) },
    NO_GROUNDS,
  ],
  'a sign-off with neither a fence nor an exit': [
    { locks: [offer(130, 'uid-y'), held(135, 'z', { signedOff: '130' })] },
    NO_GROUNDS,
  ],
  'a release for expiry alone': [freed(76), NO_GROUNDS],
  'a release of an expired lock after a restart': [{ ...freed(76), runs: [ran('c', 72)] }, []],
  'a release of an expired lock on a lost node': [{ ...freed(75), ...C_LOST }, []],
  'a release on a lost node just before the expiry': [{ ...freed(74), ...C_LOST }, NO_GROUNDS],
  'a release on a lost node under a possible drain': [
    { ...freed(76), ...C_LOST, ...cDeleted(61) },
    NO_GROUNDS,
  ],
  'a release once the pod is gone and its grace period over': [
    { ...freed(92), ...cDeleted(61), goneAt: { 'uid-c': 61_000 } },
    [],
  ],
  'a release once the pod is gone, within its grace period': [
    { ...freed(80), ...cDeleted(61), goneAt: { 'uid-c': 61_000 } },
    NO_GROUNDS,
  ],
  'a resent write after a standby took over': [{ ...RESENT, runs: [ran('d', 1)] }, ['expiry late-write']],
  'a resent write after a replacement took over': [{ ...RESENT, runs: [ran('d', 76)] }, LATE],
  'a resent write that passes the fence': [
    { ...RESENT, runs: [ran('d', 1)], ...cFenced(75), ...cDeleted(75) },
    LATE,
  ],
  'two late writes from a lost node': [
    { ...RESENT, runs: [ran('d', 1)], writes: [...RESENT.writes, write(86, 'c')] },
    LATE,
  ],
  'a stranded leader that is replaced': [{ ...C_LOST, ...cReplaced(75) }, []],
  'a leader that is replaced before its lock has expired': [{ ...C_LOST, ...cReplaced(74) }, DELETED],
  'a leader that is replaced while it renews': [
    { ...C_LOST, ...cReplaced(80), locks: [state(79, 'c_1')] },
    DELETED,
  ],
  'a leader that is replaced on a healthy node': [cReplaced(80), DELETED],
  'a stranded leader that is deleted by force': [{ ...C_LOST, ...cReplaced(80, { forced: true }) }, DELETED],

  'a fenced pod that is never deleted': [{ deletedAt: { 'uid-x': 0 } }, ['violation healthy-fenced']],
  'a pod that is fenced before its deletion': [
    { deletedAt: { 'uid-a': 19_000, 'uid-x': 0 } },
    ['violation healthy-fenced'],
  ],

  'a refused pod': [{ refusals: [{ message: '422 Invalid', at: 5000 }] }, ['violation pod-refused']],
  'a pod refused by an API server that is down': [
    { refusals: [{ message: 'connection refused', at: 5000 }], faults: [fault('apiserver', 4, 6)] },
    [],
  ],
  'a pod refused for the webhook while the API server starts': [
    { refusals: [{ message: 'failed calling webhook', at: 5000 }], faults: [fault('apiserver', 4, 6)] },
    ['violation pod-refused'],
  ],

  'a shim that runs for over 2 s': [
    { shims: [shim({ livedMs: 2300, starvedMs: 200 })] },
    ['violation late-shutdown'],
  ],
  'a shim that is late for want of a CPU': [{ shims: [shim({ livedMs: 2300, starvedMs: 800 })] }, []],
  'a shim that is late because it was frozen': [{ shims: [shim({ livedMs: 4900, frozenMs: 3000 })] }, []],
  'a shim that runs for its wait and 2 s': [{ shims: [shim({ livedMs: 12_000, waitMs: 10_000 })] }, []],
  'a shim that runs for longer than that': [
    { shims: [shim({ livedMs: 12_100, waitMs: 10_000 })] },
    ['violation late-shutdown'],
  ],
  'a leak': [{ leaks: ['the mark on lock'] }, ['violation leak']],
  'a lock with no leader at the end': [{ leaderless: ['lock'] }, ['violation leaderless']],
  'a gap in the writes': [{ writesMissed: true }, ['violation no-evidence']],
};

describe('the chaos checker', () => {
  for (const [title, [more, expected]] of Object.entries(CASES)) {
    it(`judges ${title}`, () => assert.deepEqual(found(run(more)), expected));
  }

  it('fails a run in which nothing was seen', () => {
    assert.deepEqual(
      check({ ...run(), writes: [], locks: [], shims: [] }).map(({ detail }) => detail),
      [
        'no write was recorded',
        'no shim was timed',
        'no shim freed a lock',
        'no lock passed by offer',
        'the controller freed no lock',
      ],
    );
  });

  it('fails a run in which locks were offered, but none passed by offer', () => {
    const facts = run({ locks: [held(115, '', { manager: CONTROLLER })] });
    assert.deepEqual(
      check(facts).map(({ detail }) => detail),
      ['no lock passed by offer'],
    );
  });

  it('fails a run that never reached what its faults and endings are for', () => {
    const faults = [LOST_NODE, LONG_OUTAGE].map((kind) => ({ ...fault(undefined, 62, 90), kind }));
    assert.deepEqual(
      check(run({ faults, endings: [ending(BESIDE_PROXY, 63)] })).map(({ detail }) => detail),
      ['no expired lock was freed', 'no stranded leader was replaced', 'no lock was freed beside a proxy'],
    );
  });

  it('tells how each lock left its holder', () => {
    const facts = run({ locks: [state(61, 'c_1'), state(76, 'c_2'), state(78, 'd')] });
    assert.deepEqual(
      handoversOf(facts).map(({ pod, way }) => `${pod} ${way}`),
      ['a shim', 'b controller', 'c expiry', 'c unseen', 'x offer'],
    );
  });

  it('counts handovers by their ending and by the fault at the time', () => {
    const facts = run({
      endings: [{ kind: 'evict', pods: ['a'], at: 15_000 }],
      faults: [fault('policy', 45, 55)],
    });
    const text = summary(facts, check(facts)).replaceAll(/[| ]+/g, ' ');
    assert.match(text, /evict 1 1 0 0 0 0 0/);
    assert.match(text, /All 1 1 1 1 0 0 0/);
    assert.match(text, /policy 1 0 0 1 0 0 0/);
    assert.match(text, /With wait: 1 handovers \(33%\)\. 1 of those locks were offered, and 1 passed/);
  });
});
