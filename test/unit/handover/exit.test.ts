import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parseLockPatterns } from '../../../src/model/enrolment/lock-patterns.ts';
import { decideExit, decideFor, isRemovalByNode } from '../../../src/handover/rules/exit.ts';
import {
  at,
  claim,
  DELETING,
  ended,
  lock,
  MIRROR,
  pod,
  running,
  settings,
  stampedBy,
  statuses,
  THE_LOCK,
  UUID,
  waiting,
  moment,
} from '../fixtures.ts';

/** The verdict at 110, in words. Unless a case says otherwise, the lock was acquired at 10 and renewed at 99.5. */
function decide({ of = {}, held = {}, asks = {}, seen = {}, locks = [lock(held)] }) {
  const subject = pod(of);
  const enrolled = { pod: subject, settings: settings(asks), runsChangedAt: at(100), ...seen };
  const verdict = decideExit(claim(subject, locks, asks), enrolled, moment(110));
  return verdict && `${verdict.action} ${verdict.reason ?? verdict.ms}`;
}

function table(cases) {
  for (const [title, [given, expected]] of Object.entries(cases)) {
    test(title, () => assert.equal(decide(given), expected));
  }
}

const crashed = { containers: { app: [ended(0, 100)] } };
const justCrashed = { containers: { app: [ended(0, 109)] } };
const stopped = { ...crashed, metadata: DELETING, status: { phase: 'Failed' } };
const RECURRING = { holder: 'web-abc12' };
const RARELY = { seenAt: at(99.5), shortestMs: 29_000, periodMs: 29_000 };
const UNKNOWN = { holder: UUID, ...stampedBy(pod()) };
const gone = { goneAt: at(101) };

describe('a report that comes late', () => {
  const late = { runsChangedAt: at(109.5) };
  const earlier = { of: { containers: { app: [ended(0, 80)] } }, held: { renewed: 79.5 } };
  table({
    'waits for what the dead process had sent': [{ of: crashed, seen: late }, 'wait 11500'],
    'but no longer': [{ ...earlier, seen: { runsChangedAt: at(90) } }, 'release crashed'],
    'a pod that has ended has no network': [{ of: stopped, seen: late }, 'release exited'],
    'a holder that had long stopped renewing': [{ of: justCrashed, seen: late }, 'release crashed'],
    'a renewal that was delayed too, or that a new replica has only just seen': [
      { of: crashed, held: { renewals: { seenAt: at(109) } }, seen: late },
      'wait 11500',
    ],
    "a pod that has ended on the node's own network": [
      { of: { ...stopped, spec: { hostNetwork: true } }, seen: late },
      'wait 11500',
    ],
  });
});

describe('evidence', () => {
  const lost = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
  const removed = {
    terminated: { exitCode: 137, reason: 'RestartingAllContainers', startedAt: null, finishedAt: null },
  };
  table({
    'a running leader': [{}, undefined],
    'a draining leader': [{ of: { metadata: DELETING } }, undefined],
    'a crash': [{ of: crashed }, 'release crashed'],
    'a crash that is in back-off': [
      { of: { containers: { app: [waiting, ended(0, 100)] } } },
      'release crashed',
    ],
    'a restart whose earlier run the kubelet removed unreported': [
      {
        of: {
          status: {
            containerStatuses: [{ name: 'app', restartCount: 1, state: running(100), lastState: {} }],
          },
        },
      },
      undefined,
    ],
    'a deleted pod that has stopped': [{ of: stopped, seen: gone }, 'release exited'],
    'a renewal in the last second': [{ of: stopped, held: { renewed: 100.999 } }, 'release exited'],
    'a renewal after the last second': [{ of: stopped, held: { renewed: 101 } }, undefined],
    'a renewal before the run began': [{ of: { containers: { app: [ended(100, 101)] } } }, undefined],
    'a pod that vanished': [{ seen: gone }, 'keep no-termination'],
    'a lost node, whose pods are failed': [
      { of: { status: { phase: 'Failed' } }, seen: gone },
      'keep no-termination',
    ],
    'a status that the kubelet made up': [
      { of: { containers: { app: [lost] } }, seen: gone },
      'keep no-termination',
    ],
    'a made-up status with times': [
      { of: { containers: { app: [ended(0, 100, { reason: 'ContainerStatusUnknown' })] } } },
      undefined,
    ],
    'a lost run after the one that ended': [
      { of: { containers: { app: [lost, ended(0, 100)] } } },
      'keep status-unknown',
    ],
    'a run that RestartAllContainers removed': [
      {
        of: { containers: { app: [{ waiting: { reason: 'RestartingAllContainers' } }, removed] } },
        seen: gone,
      },
      'keep no-termination',
    ],
    'the same, beside a container that really ended': [
      { of: { containers: { app: [waiting, removed], trigger: [ended(0, 100)] } } },
      'keep status-unknown',
    ],
    'a container that failed to start': [
      { of: { containers: { app: [ended(0, 100, { startedAt: '1970-01-01T00:00:00Z' })] } } },
      undefined,
    ],
    'a lock with no times': [{ of: crashed, held: { acquiredAt: undefined } }, 'keep no-times'],
    'a lock with no renewal time': [{ of: crashed, held: { renewedAt: undefined } }, 'keep no-times'],
    'a lock with no times, whose pod runs': [{ held: { acquiredAt: undefined } }, undefined],
    'halves of which one was renewed after the exit': [
      { of: stopped, locks: [lock(), lock({ kind: 'ConfigMap', renewed: 105 })] },
      undefined,
    ],
    'halves of which one has no times': [
      { of: crashed, locks: [lock(), lock({ kind: 'ConfigMap', renewedAt: undefined })] },
      'keep no-times',
    ],
    'halves that differ': [
      { of: crashed, locks: [lock(), lock({ kind: 'ConfigMap', holder: 'other' })] },
      'keep halves-differ',
    ],
  });
});

describe('a container that can restart', () => {
  const restarted = (since) => ({ containers: { app: [running(since), ended(0, 100)] } });
  table({
    'acquired in its last second': [
      { of: crashed, held: { acquired: 100.2, renewed: 100.2 } },
      'keep next-run',
    ],
    'the same, when it cannot restart': [
      { of: { ...crashed, spec: { restartPolicy: 'Never' } }, held: { acquired: 100.2, renewed: 100.2 } },
      'release crashed',
    ],
    'the same, under restart rules': [
      {
        of: {
          ...crashed,
          spec: { restartPolicy: 'Never', containers: [{ name: 'app', restartPolicyRules: [{}] }] },
        },
        held: { acquired: 100.2, renewed: 100.2 },
      },
      'keep next-run',
    ],
    'the same, in a pod that is only marked for deletion': [
      { of: { ...crashed, metadata: DELETING }, held: { acquired: 100.2, renewed: 100.2 } },
      undefined,
    ],
    'acquired at the very time of its end': [
      { of: crashed, held: { acquired: 100, renewed: 100 } },
      'keep next-run',
    ],
    'acquired in its last second, beside one that cannot restart': [
      {
        of: {
          containers: { app: [ended(0, 100)], once: [ended(0, 100)] },
          spec: { containers: [{ name: 'app' }, { name: 'once', restartPolicy: 'Never' }] },
        },
        held: { acquired: 100.2, renewed: 100.2 },
      },
      'keep next-run',
    ],
    'acquired a second before its next run was noted': [
      { of: restarted(100), held: { acquired: 99 } },
      'keep next-run',
    ],
    'a recurring holder, renewed at the very time of its end': [
      { of: crashed, held: { ...RECURRING, renewed: 100 } },
      'keep next-run',
    ],
    'an unknown form, renewed at the very time of its end': [
      { of: restarted(100), held: { ...UNKNOWN, renewed: 100, renewals: { ...RARELY, shortestMs: 5 } } },
      'wait 25300',
    ],
    'a multilock whose Lease was written by no pod': [
      {
        of: { ...stopped, owner: 'StatefulSet' },
        locks: [
          lock({ stamp: { type: 'not-a-pod' }, renewals: { ...RARELY, shortestMs: 5 } }),
          lock({ kind: 'ConfigMap' }),
        ],
      },
      'wait 25300',
    ],
    'its next run is a standby': [{ of: restarted(100), held: { renewed: 100.1 } }, 'release crashed'],
    'its next run has the lock': [
      { of: restarted(100), held: { acquired: 100.9, renewed: 100.9 } },
      undefined,
    ],
    'a recurring holder, just now': [
      { of: justCrashed, held: RECURRING, seen: { runsChangedAt: at(109.5) } },
      'wait 1500',
    ],
    'a recurring holder, dead for 2 s': [{ of: crashed, held: RECURRING }, 'release crashed'],
    'a recurring holder that would resume without a write': [
      { of: crashed, held: { ...RECURRING, writer: 'policy-controller', renewals: RARELY } },
      'wait 25300',
    ],
    'a recurring holder whose renewals were never seen': [
      { of: crashed, held: { ...RECURRING, renewals: { seenAt: at(99.5) } } },
      'keep next-run',
    ],
    "a StatefulSet's ended pod, whose next would resume without a write": [
      { of: { ...stopped, owner: 'StatefulSet' }, held: { ...RECURRING, renewals: RARELY } },
      'wait 25300',
    ],
    "a StatefulSet's ended pod, whose name a writer that is no pod has too": [
      {
        of: { ...stopped, owner: 'StatefulSet' },
        held: { stamp: { type: 'not-a-pod' }, renewals: { ...RARELY, shortestMs: 5 } },
      },
      'wait 25300',
    ],
    'an unknown form, whose next run is a standby': [
      { of: restarted(100), held: UNKNOWN },
      'release crashed',
    ],
    'an unknown form, whose next run may have renewed': [
      { of: restarted(100), held: { ...UNKNOWN, renewed: 100.5, renewals: { ...RARELY, shortestMs: 5 } } },
      'wait 25300',
    ],
    'a recurring holder whose pod was marked for deletion as it restarted': [
      { of: { ...justCrashed, metadata: DELETING }, held: RECURRING, seen: { runsChangedAt: at(110) } },
      'wait 2000',
    ],
    'a recurring holder, renewed in the last second': [
      { of: crashed, held: { ...RECURRING, renewed: 100.1 } },
      'keep next-run',
    ],
    'a recurring holder that is about to resume': [{ of: restarted(101), held: RECURRING }, 'keep next-run'],
    'a recurring holder that has resumed': [
      { of: restarted(101), held: { ...RECURRING, renewed: 102 } },
      'keep renewed-after-exit',
    ],
    'a recurring holder in a deleted pod': [
      { of: stopped, held: RECURRING, seen: { runsChangedAt: at(110) } },
      'release exited',
    ],
  });
});

describe('other containers', () => {
  const besideSince = (since) => ({ containers: { app: [ended(0, 100)], proxy: [running(since)] } });
  const beside = besideSince(0);
  const withInit = (state, restartPolicy, app = [ended(0, 100)]) => ({
    containers: { app },
    spec: { initContainers: [{ name: 'init', restartPolicy }] },
    status: { initContainerStatuses: statuses({ init: [state] }) },
  });
  const debugged = {
    ...crashed,
    spec: { ephemeralContainers: [{ name: 'shell' }] },
    status: { ephemeralContainerStatuses: statuses({ shell: [running(5)] }) },
  };
  table({
    'one still runs': [{ of: beside }, 'keep container-running'],
    'one still runs, and a renewal is not yet overdue': [
      { of: beside, held: { durationSeconds: 25 } },
      'wait 2000',
    ],
    'one still runs, in a deleted pod': [{ of: { ...beside, metadata: DELETING } }, undefined],
    'the elector is named': [{ of: beside, asks: { container: 'app' } }, 'keep container-running'],
    'the elector and its lock are named': [
      { of: beside, asks: { container: 'app', locks: THE_LOCK } },
      'release crashed',
    ],
    'the elector is named, with two locks': [
      { of: beside, asks: { container: 'app', locks: parseLockPatterns('lock,other') } },
      'keep container-running',
    ],
    'the elector is named, with a star': [
      { of: beside, asks: { container: 'app', locks: parseLockPatterns('lo*') } },
      'keep container-running',
    ],
    'the lock names its container': [
      { of: beside, asks: { locks: parseLockPatterns('lock@app,other@proxy') } },
      'release crashed',
    ],
    'the lock names the container that runs': [
      { of: beside, asks: { container: 'app', locks: parseLockPatterns('lock@proxy') } },
      undefined,
    ],
    'the lock is given two containers': [
      { of: beside, asks: { locks: parseLockPatterns('lock@app,l*@proxy') } },
      'keep container-running',
    ],
    'the name is wrong': [
      { of: beside, asks: { container: 'ap', locks: THE_LOCK } },
      'keep container-running',
    ],
    'one of two names is wrong': [
      { of: beside, asks: { locks: parseLockPatterns('lock@app,l*@prxy') } },
      'keep container-running',
    ],
    'one started between the acquisition and the last renewal': [
      { of: besideSince(50) },
      'keep container-running',
    ],
    'one started at the very time of the last renewal': [
      { of: besideSince(99), held: { renewed: 99 } },
      'keep container-running',
    ],
    'one started after the last renewal': [{ of: besideSince(105) }, 'release crashed'],
    'one runs, and its status does not say since when': [
      { of: { containers: { app: [ended(0, 100)], proxy: [{ running: {} }] } } },
      'keep container-running',
    ],
    'one ended, and its status does not say when it began': [
      { of: { containers: { app: [ended(0, 100)], proxy: [ended(0, 100, { startedAt: null })] } } },
      'keep status-unknown',
    ],
    'a native sidecar was lost': [
      { of: withInit(ended(0, 100, { reason: 'ContainerStatusUnknown' }), 'Always') },
      'keep status-unknown',
    ],
    'one has no status': [
      { of: { ...crashed, spec: { containers: [{ name: 'app' }, { name: 'b' }] } } },
      'keep status-unknown',
    ],
    'a native sidecar runs': [{ of: withInit(running(0), 'Always') }, 'keep container-running'],
    'an ephemeral container runs': [{ of: debugged }, 'keep container-running'],
    'an init container is done': [{ of: withInit(ended(0, 0, { exitCode: 0 })) }, 'release crashed'],
    'an init container ended just before the first renewal': [
      { of: withInit(ended(0, 10, { exitCode: 0 }), undefined, [waiting]), held: { renewed: 10.5 } },
      undefined,
    ],
  });
});

describe('on-crash: keep', () => {
  const asks = { onCrash: 'keep' };
  const conditions = (status) => [
    { type: 'PodScheduled', status: 'True' },
    { type: 'DisruptionTarget', status },
  ];
  const evicted = { phase: 'Failed', conditions: conditions('True') };
  table({
    'a crash': [{ of: crashed, asks }, 'keep on-crash-keep'],
    'a deletion': [{ of: stopped, asks }, 'release exited'],
    "the kubelet's eviction": [{ of: { ...crashed, status: evicted }, asks }, 'release exited'],
    'an eviction that was called off': [
      { of: { ...crashed, status: { conditions: conditions('False') } }, asks },
      'keep on-crash-keep',
    ],
    'a Job that is done': [{ of: { ...crashed, status: { phase: 'Succeeded' } }, asks }, 'release exited'],
  });
});

describe('a static pod', () => {
  const mirror = { owner: 'Node', metadata: MIRROR, spec: { hostNetwork: true } };
  const given = (seen) => ({
    of: mirror,
    held: { holder: `node-1_${UUID}` },
    asks: { locks: THE_LOCK },
    seen,
  });
  const removed = (renewed) => new Map([['ns/lock', at(renewed)]]);
  table({
    'removed by its node, and quiet': [
      given({ ...gone, renewalsAtRemoval: removed(99.5) }),
      'release static-pod-removed',
    ],
    'removed a second ago': [given({ goneAt: at(109), renewalsAtRemoval: removed(99.5) }), 'wait 2000'],
    'renewed since': [given({ ...gone, renewalsAtRemoval: removed(97.5) }), 'keep renewed-after-exit'],
    'said to be removed, but still there': [given({ renewalsAtRemoval: removed(99.5) }), undefined],
    'removed, with a lock that has no renewal time': [
      {
        ...given({ ...gone, renewalsAtRemoval: new Map() }),
        held: { holder: `node-1_${UUID}`, renewedAt: undefined },
      },
      'keep no-times',
    ],
    'removed by somebody else': [given(gone), 'keep mirror-deleted'],
  });

  test('only its own node, as the first to delete a running mirror, says that it ended', () => {
    assert.equal(isRemovalByNode(pod(mirror), 'system:node:node-1'), true);
    assert.equal(isRemovalByNode(pod(mirror), 'system:node:node-10'), false);
    assert.equal(isRemovalByNode(pod(mirror), 'admin'), false);
    assert.equal(isRemovalByNode(pod(), 'system:node:node-1'), false);
    assert.equal(
      isRemovalByNode(pod({ ...mirror, status: { phase: 'Pending' } }), 'system:node:node-1'),
      false,
    );
    assert.equal(isRemovalByNode(pod({ metadata: { ...MIRROR, ...DELETING } }), 'system:node:node-1'), false);
  });
});

describe('a pod that the lock points to', () => {
  const verdictOf = (reasons, of = stopped, asks = {}) => {
    const judged = {
      ...claim(pod(of), [lock()], asks),
      refusals: reasons.map((reason) => ({ reason })),
    };
    const verdict = decideFor(judged, { runsChangedAt: at(100) }, moment(110));
    return verdict && `${verdict.action} ${verdict.reason}`;
  };

  test('has it released only if it is the owner', () => {
    assert.equal(verdictOf([]), 'release exited');
    for (const reason of ['rival-pod', 'access-denied', 'shared-holder', 'shared-name', 'other-namespace']) {
      assert.equal(verdictOf([reason]), `keep ${reason}`);
      assert.equal(verdictOf([reason], {}), undefined, `${reason}, while the pod runs`);
    }
  });

  test('is not reported for a lock that is unrelated to it', () => {
    for (const reason of ['not-in-locks', 'earlier-pod', 'protected-lock'])
      assert.equal(verdictOf([reason]), undefined, reason);
    assert.equal(verdictOf(['shared-name', 'access-denied']), undefined);
    assert.equal(verdictOf(['shared-name'], stopped, { locks: THE_LOCK }), undefined);
    assert.equal(verdictOf(['shared-name'], crashed), undefined);
  });

  test('is reported by its evidence in place of a rival, and of nothing else', () => {
    assert.equal(verdictOf(['rival-pod'], crashed, { onCrash: 'keep' }), 'keep on-crash-keep');
    assert.equal(verdictOf(['access-denied'], crashed, { onCrash: 'keep' }), undefined);
  });
});
