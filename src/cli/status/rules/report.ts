/**
 * Builds all that `status` says, as data, from what was read. Start here: it calls the other rules. Scripts read
 * the result, so fields may be added, but never renamed or removed.
 */
import { watches } from '../../../model/enrolment/namespaces.ts';
import type { Mode } from '../../../model/enrolment/settings.ts';
import { stuckOnShim } from '../../../inject/rules/image-pull.ts';
import { missedInjection } from '../../../inject/rules/plan.ts';
import { injectionOf, type Lowered, loweredIn } from '../../../inject/rules/steps.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import type { LockKind } from '../../../model/locks/lock.ts';
import { isDeleting, isFinished } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { type Plan, planFor, type Warning } from './advice.ts';
import { type Coverage, coverPod, type Release, whyNoPod } from './coverage.ts';
import { measure, type Measured, measuredGap, type Range } from './history.ts';
import { type Held, type Holding, isHeld } from './holders.ts';
import { asLabelled, settingsOf, type Setup } from './settings.ts';
import type { TargetAdvice } from './targets.ts';
import { NO_TIMES, type Times, timesOf } from './timings.ts';
import { judgeWait, type WaitStatus } from './wait.ts';
import { findIdleTargets, findMistakes } from './warnings.ts';
import { type Definition, type Workload, workloadIn, workloadKey } from './workloads.ts';

type For<T> = { workload: Workload } & NonNullable<T>;

export interface Report {
  locks: LockStatus[];
  /** Only for workloads that are not covered. */
  suggestions: For<Plan['advice'] & { presentMode: Mode | null }>[];
  waitSuggestions: For<Plan['wait']>[];
  preStopSuggestions: For<Plan['preStop']>[];
  /** `suggestions` and `waitSuggestions` as targets, and the workloads for which no target can do that. */
  targetSuggestions: For<TargetAdvice>[];
  untargeted: For<{ finding: Finding }>[];
  history: For<Measured>[];
  warnings: For<Warning>[];
  idleTargets: (Finding & { index: number })[];
  missedInjection: For<{ namespace: string; name: string }>[];
  stuckPods: For<{ namespace: string; name: string; image: string; reason: string; message: string }>[];
  /** The pods that got less than the install gives, because injection harmed an earlier one. */
  steppedDown: For<{ namespace: string; name: string } & Lowered>[];
}

export interface Survey {
  setup: Setup;
  /** The namespace that was asked for, if any. */
  namespace?: string;
  holdings: Holding[];
  /** The pods in scope that are labelled, enrolled or injected, holders or not. */
  pods: Pod[];
  /** Every pod in scope or in a holder's namespace, cut down by `trimPod`, and grouped by `workloadKey`. */
  workloads?: Map<string, Pod[]>;
  definitions?: Definition[];
  histories?: HandoverHistory[];
  now: number;
}

export function buildReport(survey: Survey): Report {
  const { setup, namespace, pods, now, definitions = [] } = survey;
  const sorted = survey.holdings.toSorted((a, b) => byName(a.lock, b.lock));
  const byPod = groupBy(sorted.filter(isHeld), ({ pod }) => [pod.metadata.uid]);
  const coverage = new Map([...byPod.values()].flatMap((own) => [...coverPod(own, setup)]));
  const coverageOf = (holding: Holding): Coverage =>
    coverage.get(holding) ?? { release: 'on-expiry', findings: [whyNoPod(holding, setup, now)] };
  const history = historyInView(survey);
  const measured = new Map(history.map((each) => [workloadKey(each.workload), each]));
  const plans = plansOf({ ...survey, holdings: sorted }, coverageOf, measured);
  const inScope = definitions.filter(
    ({ workload }) => (namespace ?? workload.namespace) === workload.namespace,
  );
  const named = (pod: Pod): Report['missedInjection'][number] => ({
    namespace: pod.metadata.namespace,
    name: pod.metadata.name,
    workload: workloadIn(pod),
  });
  return {
    locks: sorted.map((holding) => lockStatus(holding, coverageOf(holding), { setup, now, measured })),
    suggestions: plans.flatMap(({ workload, presentMode, advice }) =>
      advice ? { workload, presentMode, ...advice } : [],
    ),
    waitSuggestions: plans.flatMap(({ workload, wait }) => (wait ? { workload, ...wait } : [])),
    preStopSuggestions: plans.flatMap(({ workload, preStop }) => (preStop ? { workload, ...preStop } : [])),
    targetSuggestions: plans.flatMap(({ workload, target }) =>
      target?.type === 'found' ? { workload, ...target.value } : [],
    ),
    untargeted: plans.flatMap(({ workload, target }) =>
      target?.type === 'refused' ? { workload, finding: target.finding } : [],
    ),
    history,
    warnings: [
      ...findMistakes(inScope, pods),
      ...plans.flatMap(({ workload, warnings }) => warnings.map((warning) => ({ workload, ...warning }))),
    ],
    idleTargets: findIdleTargets(setup, [...(survey.workloads?.values() ?? [])].flat(), namespace),
    missedInjection: pods.filter((pod) => wasMissed(pod, setup)).map(named),
    stuckPods: pods.flatMap((pod) => {
      const stuck = stuckOnShim(pod);
      return stuck ? { ...named(pod), image: stuck.image, reason: stuck.reason, message: stuck.message } : [];
    }),
    steppedDown: pods.flatMap((pod) => {
      const lowered = loweredIn(injectionOf(pod) ?? {});
      return lowered && !isFinished(pod) && !isDeleting(pod) ? { ...named(pod), ...lowered } : [];
    }),
  };
}

function plansOf(
  { setup, holdings, workloads = new Map<string, Pod[]>(), definitions = [], now }: Survey,
  coverageOf: (holding: Holding) => Coverage,
  measured: Map<string, Measured>,
): For<Plan & { presentMode: Mode | null }>[] {
  const defined = new Map(definitions.map((each) => [workloadKey(each.workload), each]));
  const neighbours = groupBy([...workloads], ([, [pod]]) => (pod ? [pod.metadata.namespace] : []));
  const byWorkload = groupBy(holdings.filter(isHeld), ({ pod }) => [workloadKey(workloadIn(pod))]);
  return [...byWorkload].map(([key, held]) => {
    const { pod } = held[0];
    const workload = workloadIn(pod);
    const members = workloads.get(key) ?? [pod];
    const subject = { workload, held, members, definition: defined.get(key), measured: measured.get(key) };
    const others = (): Pod[] =>
      (neighbours.get(workload.namespace) ?? []).flatMap(([other, pods]) => (other === key ? [] : pods));
    const plan = planFor(subject, held.map(coverageOf), { setup, others, now });
    return { workload, presentMode: settingsOf(pod, setup)?.mode ?? null, ...plan };
  });
}

/** The histories to show. They include those of workloads in scope that hold no lock at present. */
function historyInView({ namespace, holdings, histories = [] }: Survey): Report['history'] {
  const holders = new Set(holdings.filter(isHeld).map(({ pod }) => workloadKey(workloadIn(pod))));
  return histories
    .filter(({ workload: w }) => (namespace ?? w.namespace) === w.namespace || holders.has(workloadKey(w)))
    .map((each) => ({ workload: each.workload, ...measure(each) }))
    .sort((a, b) => byName(a.workload, b.workload));
}

function byName(a: Omit<Workload, 'kind'>, b: Omit<Workload, 'kind'>): number {
  return a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name);
}

/** Whether the pod lacks a hook that it would get if it were recreated now. */
function wasMissed(pod: Pod, setup: Setup): boolean {
  const { namespace } = pod.metadata;
  const served = setup.state !== 'absent' && setup.preStop;
  const reached = watches(setup, namespace) && namespace !== setup.namespace;
  return served && reached && !isFinished(pod) && !isDeleting(pod) && missedInjection(asLabelled(pod, setup));
}

export interface LockStatus extends Times {
  namespace: string;
  name: string;
  /** A multilock has two kinds. */
  kinds: LockKind[];
  holder: string;
  leaseDurationSeconds: number | null;
  pod: { namespace: string; name: string; guessed: boolean } | null;
  /** How the holder is known to be that pod. */
  knownBy: 'stamp' | 'name' | null;
  workload: Workload | null;
  mode: Mode | null;
  covered: boolean;
  release: Release;
  /** The time without a leader at the workload's last deletions, in its present mode. All other times are estimates. */
  measuredGapSeconds: Range | null;
  wait: WaitStatus | null;
  reasons: Finding[];
}

interface Context {
  setup: Setup;
  now: number;
  /** By `workloadKey`. */
  measured: Map<string, Measured>;
}

export function lockStatus(holding: Holding, coverage: Coverage, context: Context): LockStatus {
  const { lock, election, gone } = holding;
  const { mode, release, findings } = coverage;
  const row = {
    namespace: lock.namespace,
    name: lock.name,
    kinds: election.map(({ kind }) => kind).sort(),
    holder: lock.holder,
    leaseDurationSeconds: lock.durationSeconds ?? null,
    pod: null,
    knownBy: null,
    workload: gone?.workload ?? null,
    mode: mode ?? null,
    covered: release !== 'on-expiry',
    release,
    ...NO_TIMES,
    measuredGapSeconds: null,
    wait: null,
    reasons: findings,
  };
  return isHeld(holding) ? { ...row, ...ofHolder(holding, coverage, context) } : row;
}

function ofHolder(held: Held, coverage: Coverage, context: Context): Partial<LockStatus> {
  const { lock, pod, guessed } = held;
  const workload = workloadIn(pod);
  const wait = waitStatus(held, coverage, context);
  const times = timesOf(held, coverage.release, wait);
  // A lock that is not covered is left to the app or to its expiry, as in observe mode.
  const handledAs = (
    { 'before-stop': 'pre-stop', 'after-exit': 'after-exit', 'on-expiry': 'observe' } as const
  )[coverage.release];
  const measured = context.measured.get(workloadKey(workload));
  return {
    pod: { namespace: pod.metadata.namespace, name: pod.metadata.name, guessed },
    knownBy: lock.stamp?.type === 'pod' ? 'stamp' : 'name',
    workload,
    ...times,
    measuredGapSeconds: measuredGap(measured, handledAs, times.gapSeconds !== null),
    wait: wait ?? null,
  };
}

/** A lock that is not covered is not offered either, and for the same reasons. */
function waitStatus(
  held: Held,
  { claims, findings }: Coverage,
  { setup, now }: Context,
): WaitStatus | undefined {
  const wait = judgeWait(held, claims ?? [], setup, now);
  if (claims || !wait?.seconds || wait.state === 'waiting') return wait;
  return { ...wait, state: 'declined', reasons: findings };
}
