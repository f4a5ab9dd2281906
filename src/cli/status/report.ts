/**
 * Builds all that `status` says from what was read. Start here: it calls the rules. `-o json` prints the result, and
 * the other outputs are made from it. Scripts read it, so fields may be added, but never renamed or removed.
 */
import type { ConnectOptions } from '../../cluster/client/connect.ts';
import { stuckOnShim } from '../../inject/rules/image-pull.ts';
import { missedInjection } from '../../inject/rules/plan.ts';
import { explainStep, injectionOf, type Lowered, loweredIn } from '../../inject/rules/steps.ts';
import { watches } from '../../model/enrolment/namespaces.ts';
import type { Mode } from '../../model/enrolment/settings.ts';
import { groupBy } from '../../model/group-by.ts';
import type { Pod } from '../../model/kubernetes.ts';
import type { LockKind } from '../../model/locks/lock.ts';
import { isDeleting, isFinished } from '../../model/pods.ts';
import { describe, type Finding, type Reason } from '../../model/reasons/index.ts';
import {
  deleteCommand,
  helmCommand,
  patchCommand,
  restartCommand,
  specCommand,
  valuesCommand,
} from './commands.ts';
import type { Survey } from './read/survey.ts';
import { type Plan, planFor } from './rules/advice.ts';
import { type Coverage, coverPod, type Release } from './rules/coverage.ts';
import type { Uncovered } from './rules/endings.ts';
import { findLeaderless } from './rules/leaderless.ts';
import { measure, type Measured, measuredGap, type Range } from './rules/history.ts';
import { abandonedSeconds, byPod, hasPod, type PodRow, type Row, whyNoPod } from './rules/rows.ts';
import { asLabelled, type Labelling, type Setup, whyNotServed } from './rules/settings.ts';
import { podSearch, type TargetAdvice } from './rules/targets.ts';
import { NO_TIMES, type Times, timesOf } from './rules/timings.ts';
import { adviseWake, type WakeAdvice } from './rules/wake.ts';
import { findIdleTargets, findMistakes, type Warning, warningsOf } from './rules/warnings.ts';
import {
  familyOf,
  hasStandbyFor,
  type Subject,
  type Workload,
  workloadIn,
  workloadKey,
} from './rules/workloads.ts';

export interface Explained {
  code: Reason;
  message: string;
}

type For<T> = { workload: Workload } & NonNullable<T>;
type Fix<T> = For<T> & { command: string | null };
type Named<T = object> = { namespace: string; name: string } & T;

export interface Report {
  install: Pick<Setup, 'state' | 'shimDelivery' | 'configMapLocks' | 'endpointsLocks'> & {
    namespace: string | null;
    /** The installed targets, written as in the chart's values. */
    targets: object[];
  };
  /** Null if all namespaces are shown. */
  namespace: string | null;
  locks: LockStatus[];
  /** One change for each workload that needs any. It includes a longer wait. */
  suggestions: Fix<Omit<For<Plan['advice']>, 'because'> & { because: Explained[] }>[];
  waitSuggestions: Fix<Plan['wait']>[];
  preStopSuggestions: Fix<Plan['preStop']>[];
  /** Entries for the install's value `wake`. */
  wakeSuggestions: WakeAdvice[];
  /** `suggestions` as targets, and the workloads for which no target can do that. */
  targetSuggestions: For<TargetAdvice>[];
  untargeted: For<Explained>[];
  /** `valuesCommand` writes the suggested targets to a file, and `helmCommand` installs that file. */
  valuesCommand: string;
  helmCommand: string | null;
  history: For<Measured>[];
  warnings: Fix<Explained>[];
  idleTargets: ({ index: number } & Explained)[];
  missedInjection: Fix<Named>[];
  stuckPods: Fix<Named<{ image: string; reason: string; message: string }>>[];
  /** The pods that got less than the install gives, because injection harmed an earlier one. */
  steppedDown: For<Named<Lowered & { message: string }>>[];
  notes: string[];
}

export interface LockStatus extends Named<Times> {
  /** A multilock has two kinds. */
  kinds: LockKind[];
  holder: string;
  leaseDurationSeconds: number | null;
  pod: Named<{ guessed: boolean }> | null;
  /** How the holder is known to be that pod. */
  knownBy: 'stamp' | 'name' | null;
  workload: Workload | null;
  mode: Mode | null;
  /** True if somebody leads, and no ending is in `uncovered`. */
  covered: boolean;
  uncovered: (Pick<Uncovered, 'ending'> & Explained)[];
  /** The time since its last renewal or its release, for an enrolled lock that nobody takes. */
  leaderlessSeconds: number | null;
  release: Release;
  /** The time without a leader at the workload's last deletions, in its present mode. All other times are estimates. */
  measuredGapSeconds: Range | null;
  wait: (Omit<NonNullable<Coverage['wait']>, 'reasons'> & { reasons: Explained[] }) | null;
  reasons: Explained[];
}

export function buildReport(survey: Survey, flags: ConnectOptions): Report {
  const { setup, namespace, notes, now } = survey;
  const { state, shimDelivery, targetValues: targets } = setup;
  const lockLists = { configMapLocks: setup.configMapLocks, endpointsLocks: setup.endpointsLocks };
  const inScope = (each: { namespace: string }): boolean => (namespace ?? each.namespace) === each.namespace;
  const pods = survey.pods.filter(({ metadata }) => inScope(metadata));
  const definitions = survey.definitions.filter(({ workload }) => inScope(workload));
  const leaderless = findLeaderless(survey.rows, survey);
  const statusOf = (row: Row, coverage: Coverage): LockStatus =>
    lockStatus(row, coverage, leaderless.has(row) ? abandonedSeconds(row.lock, now) : undefined);
  const plans = judgeWorkloads(survey, statusOf);
  const leading = new Set(plans.map(({ workload }) => workloadKey(workload)));
  const podless = survey.rows
    .filter((row) => !hasPod(row))
    .map((row) =>
      statusOf(row, { release: 'on-expiry', reasons: [whyNoPod(row, setup, now)], uncovered: [] }),
    );
  const warnings: For<Warning>[] = [
    ...findMistakes(definitions, pods),
    ...plans.flatMap(({ workload, warnings }) => warnings.map((warning) => ({ workload, ...warning }))),
  ];
  const fix = <T extends Labelling>(workload: Workload, change: T | undefined): Fix<T>[] =>
    change ? [{ workload, ...change, command: patchCommand(workload, change, flags) }] : [];
  return {
    install: { state, namespace: setup.namespace ?? null, shimDelivery, targets, ...lockLists },
    namespace: namespace ?? null,
    locks: [...plans.flatMap(({ locks }) => locks), ...podless].sort(byName),
    suggestions: plans.flatMap(({ workload, advice }) =>
      fix(workload, advice && { ...advice, because: advice.because.map(explained) }),
    ),
    waitSuggestions: plans.flatMap(({ workload, wait }) => fix(workload, wait)),
    preStopSuggestions: plans.flatMap(({ workload, preStop }) => fix(workload, preStop)),
    wakeSuggestions: adviseWake(survey.rows, setup),
    targetSuggestions: plans.flatMap(({ workload, target }) =>
      target?.type === 'found' ? { workload, ...target.value } : [],
    ),
    untargeted: plans.flatMap(({ workload, target }) =>
      target?.type === 'refused' ? { workload, ...explained(target.finding) } : [],
    ),
    valuesCommand: valuesCommand(namespace, flags),
    helmCommand: helmCommand(setup, flags),
    history: survey.histories
      .filter(({ workload }) => inScope(workload) || leading.has(workloadKey(workload)))
      .map((each) => ({ workload: each.workload, ...measure(each) }))
      .sort((a, b) => byName(a.workload, b.workload)),
    warnings: warnings.map(({ workload, finding, remedy }) => ({
      workload,
      ...explained(finding),
      command: remedy ? specCommand(workload, remedy, flags) : null,
    })),
    idleTargets: findIdleTargets(setup, pods, namespace).map((t) => ({ index: t.index, ...explained(t) })),
    ...injectionTroubles(pods, setup, flags),
    notes,
  };
}

/** The plan and the locks of each workload whose pods hold any. */
function judgeWorkloads(
  survey: Survey,
  statusOf: (row: Row, coverage: Coverage) => LockStatus,
): For<Plan & { locks: LockStatus[]; warnings: Warning[] }>[] {
  const { setup, pods, now } = survey;
  const members = groupBy(pods, (pod) => [familyOf(pod)]);
  const definitions = new Map(survey.definitions.map((each) => [workloadKey(each.workload), each]));
  const measured = new Map(survey.histories.map((each) => [workloadKey(each.workload), measure(each)]));
  const search = podSearch(pods);
  const sorted = survey.rows.filter(hasPod).sort((a, b) => byName(a.lock, b.lock));
  return [...groupBy(sorted, ({ workload }) => [workloadKey(workload)])].map(([key, rows]) => {
    const [{ workload, pod }] = rows;
    const known = { definition: definitions.get(key), measured: measured.get(key) };
    const subject = { workload, rows, members: members.get(familyOf(pod)) ?? [], ...known };
    const judged = byPod(rows).flatMap((own) => coverPod(own, subject, setup, now));
    const coverage = judged.map(([, each]) => each);
    return {
      workload,
      locks: judged.map(([row, each]) => Object.assign(statusOf(row, each), ofPod(row, each, subject))),
      warnings: warningsOf(subject, now),
      ...planFor(subject, coverage, setup, search),
    };
  });
}

function lockStatus(row: Row, coverage: Coverage, leaderlessSeconds: number | undefined): LockStatus {
  const { lock, election, settings, workload, gone } = row;
  const { release, reasons, uncovered, wait } = coverage;
  const stalled: Finding[] = leaderlessSeconds === undefined ? [] : [{ reason: 'stalled' }];
  return {
    namespace: lock.namespace,
    name: lock.name,
    kinds: election.map(({ kind }) => kind).sort(),
    holder: lock.holder,
    leaseDurationSeconds: lock.durationSeconds ?? null,
    pod: null,
    knownBy: null,
    workload: workload && (gone || stalled.length > 0) ? workload : null,
    mode: settings?.mode ?? null,
    covered: release !== 'on-expiry' && uncovered.length + stalled.length === 0,
    uncovered: uncovered.map((each) => ({ ending: each.ending, ...explained(each) })),
    leaderlessSeconds: leaderlessSeconds ?? null,
    release,
    ...NO_TIMES,
    measuredGapSeconds: null,
    wait: wait ? { ...wait, reasons: wait.reasons.map(explained) } : null,
    reasons: [...stalled, ...reasons].map(explained),
  };
}

function ofPod(row: PodRow, coverage: Coverage, subject: Subject): Partial<LockStatus> {
  const { lock, pod, settings, workload, guessed } = row;
  // A lock that is not freed is left to the app or to its expiry, as in observe mode.
  const mode = coverage.release === 'on-expiry' ? 'observe' : (settings?.mode ?? 'observe');
  return {
    pod: { namespace: pod.metadata.namespace, name: pod.metadata.name, guessed },
    knownBy: lock.stamp?.type === 'pod' ? 'stamp' : 'name',
    workload,
    ...timesOf(row, coverage, hasStandbyFor(pod, subject)),
    measuredGapSeconds: measuredGap(subject.measured, mode),
  };
}

function injectionTroubles(
  pods: Pod[],
  setup: Setup,
  flags: ConnectOptions,
): Pick<Report, 'missedInjection' | 'stuckPods' | 'steppedDown'> {
  const named = (pod: Pod): For<Named> => ({
    namespace: pod.metadata.namespace,
    name: pod.metadata.name,
    workload: workloadIn(pod),
  });
  const live = pods.filter((pod) => !isFinished(pod) && !isDeleting(pod));
  const isServed = (pod: Pod): boolean =>
    setup.state !== 'absent' && watches(setup, pod.metadata.namespace) && !whyNotServed(pod, setup);
  return {
    missedInjection: live
      .filter((pod) => isServed(pod) && missedInjection(asLabelled(pod, setup)))
      .map((pod) => ({ ...named(pod), command: restartCommand(workloadIn(pod), flags) })),
    stuckPods: pods.flatMap((pod) => {
      const stuck = stuckOnShim(pod);
      if (!stuck) return [];
      const command = deleteCommand(workloadIn(pod), pod.metadata.name, flags);
      return { ...named(pod), image: stuck.image, reason: stuck.reason, message: stuck.message, command };
    }),
    steppedDown: live.flatMap((pod) => {
      const lowered = loweredIn(injectionOf(pod) ?? {});
      return lowered ? { ...named(pod), ...lowered, message: explainStep(lowered) } : [];
    }),
  };
}

function explained(finding: Finding): Explained {
  return { code: finding.reason, message: describe(finding) };
}

function byName(a: Named, b: Named): number {
  return a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name);
}
