/** All that `status` says, as data. Scripts read it, so fields are only ever added. */
import { enrol } from '../enrolment/enrol.ts';
import { watches } from '../enrolment/namespaces.ts';
import type { Mode } from '../enrolment/settings.ts';
import { groupBy } from '../group-by.ts';
import { graceSeconds } from '../inject/hook.ts';
import { missedInjection } from '../inject/plan.ts';
import { ownGraceSeconds } from '../inject/wait.ts';
import { type LockKind, lockKey } from '../locks/lock.ts';
import type { Pod } from '../objects.ts';
import { isDeleting, isFinished, workloadOf } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { type Advice, advise, isMendable } from './advice.ts';
import { type Coverage, coverPod, type Release, whyNoPod } from './coverage.ts';
import { type Held, type Holding, isHeld } from './holdings.ts';
import { pollSeconds, retryPeriodOf, startupOf, type Timing } from './pace.ts';
import type { Setup } from './setup.ts';
import { adviseWait, judgeWait, secondsUntilAsked, type WaitAdvice, type WaitStatus } from './waiting.ts';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
}

interface Range {
  min: number;
  max: number;
}

export interface LockStatus {
  namespace: string;
  name: string;
  /** Both, for a multilock. */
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
  /** From the start of the holder's shutdown until a successor may take the lock. */
  handoverSeconds: Range | null;
  retryPeriod: Timing | null;
  /** From the same start until a standby has taken it, which adds its poll. */
  takeoverSeconds: Range | null;
  wait: WaitStatus | null;
  /** For a pod that waits: from its fence or its exit until the successor holds the lock. */
  gapSeconds: Range | null;
  reasons: Finding[];
}

export interface Report {
  locks: LockStatus[];
  suggestions: ({ workload: Workload } & Advice)[];
  /** Apart from `suggestions`, which are only for workloads that are not covered. */
  waitSuggestions: ({ workload: Workload } & WaitAdvice)[];
  missedInjection: { namespace: string; name: string; workload: Workload }[];
}

export interface Survey {
  setup: Setup;
  holdings: Holding[];
  /** The labelled pods in scope, holders or not. */
  pods: Pod[];
  now: number;
}

export function buildReport({ setup, holdings, pods, now }: Survey): Report {
  const sorted = [...holdings].sort(
    ({ lock: a }, { lock: b }) => a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name),
  );
  const held = sorted.filter(isHeld);
  const coverage = new Map(
    [...groupBy(held, ({ pod }) => [pod.metadata.uid]).values()].flatMap((own) => [...coverPod(own, setup)]),
  );
  const coverageOf = (holding: Holding): Coverage =>
    coverage.get(holding) ?? { release: 'on-expiry', findings: [whyNoPod(holding, setup, now)] };
  const needsAdvice = (holding: Holding): boolean => {
    const { release, findings } = coverageOf(holding);
    return release === 'on-expiry' && findings.some(isMendable);
  };
  const advised = [...groupBy(held, ({ pod }) => [workloadKey(workloadIn(pod))]).values()].map((own) => {
    const advice = own.some(needsAdvice) ? advise(own, setup) : undefined;
    const isStuck = own.some((holding) => staysUncovered(coverageOf(holding)));
    return {
      workload: workloadIn(own[0].pod),
      advice,
      wait: isStuck ? undefined : adviseWait(own, advice, setup),
    };
  });
  return {
    locks: sorted.map((holding) => {
      const covered = coverageOf(holding);
      return lockStatus(
        holding,
        covered,
        isHeld(holding) ? waitStatus(holding, covered, setup, now) : undefined,
      );
    }),
    suggestions: advised.flatMap(({ workload, advice }) => (advice ? { workload, ...advice } : [])),
    waitSuggestions: advised.flatMap(({ workload, wait }) => (wait ? { workload, ...wait } : [])),
    missedInjection: pods
      .filter((pod) => wasMissed(pod, setup))
      .map((pod) => ({
        namespace: pod.metadata.namespace,
        name: pod.metadata.name,
        workload: workloadIn(pod),
      })),
  };
}

/** Whether it would be so after the advice, the install and the first stamp too. */
function staysUncovered({ release, findings }: Coverage): boolean {
  const passes = (finding: Finding): boolean =>
    isMendable(finding) || finding.reason === 'not-installed' || finding.reason === 'no-stamp';
  return release === 'on-expiry' && !findings.every(passes);
}

/** A lock that is not covered is not offered either, and for the same reasons. */
function waitStatus(
  held: Held,
  { claims, findings }: Coverage,
  setup: Setup,
  now: number,
): WaitStatus | undefined {
  const wait = judgeWait(held, claims ?? [], setup, now);
  if (claims || !wait?.seconds || wait.state === 'waiting') return wait;
  return { ...wait, state: 'declined', reasons: findings };
}

function lockStatus(holding: Holding, coverage: Coverage, wait: WaitStatus | undefined): LockStatus {
  const { lock, election, pod, guessed } = holding;
  const { mode, release, findings } = coverage;
  return {
    namespace: lock.namespace,
    name: lock.name,
    kinds: election.map(({ kind }) => kind).sort(),
    holder: lock.holder,
    leaseDurationSeconds: lock.durationSeconds ?? null,
    pod: pod ? { namespace: pod.metadata.namespace, name: pod.metadata.name, guessed } : null,
    knownBy: pod ? (lock.stamp?.type === 'pod' ? 'stamp' : 'name') : null,
    workload: pod ? workloadIn(pod) : null,
    mode: mode ?? null,
    covered: release !== 'on-expiry',
    release,
    ...(isHeld(holding) ? timesOf(holding, release, wait) : NO_TIMES),
    wait: wait ?? null,
    reasons: findings,
  };
}

type Times = Pick<LockStatus, 'handoverSeconds' | 'retryPeriod' | 'takeoverSeconds' | 'gapSeconds'>;

const NO_TIMES: Times = { handoverSeconds: null, retryPeriod: null, takeoverSeconds: null, gapSeconds: null };

function timesOf({ pod, lock }: Held, release: Release, wait: WaitStatus | undefined): Times {
  const waited = wait?.state === 'declined' ? 0 : (wait?.seconds ?? 0);
  const grace = waited > 0 ? graceSeconds(pod.spec) : ownGraceSeconds(pod.spec);
  const handoverSeconds = handover(release, grace, lock.durationSeconds);
  const retryPeriod = retryPeriodOf(lock);
  if (!handoverSeconds || !retryPeriod) return { ...NO_TIMES, handoverSeconds };

  // A standby counts the lease duration from the poll at which it saw the last renewal.
  const polls = pollSeconds(retryPeriod) * (release === 'on-expiry' ? 2 : 1);
  const takeoverSeconds = { ...handoverSeconds, max: handoverSeconds.max + polls };
  const shortfall = secondsUntilAsked(retryPeriod, startupOf(pod)) - waited;
  const gapSeconds = waited > 0 ? { min: 0, max: Math.max(HELD_WRITE_SECONDS, shortfall) } : null;
  return { handoverSeconds, retryPeriod, takeoverSeconds, gapSeconds };
}

// A fence with its proof, or the kubelet's report of an exit, rounded up.
const HELD_WRITE_SECONDS = 1;

// The hook's budget of 1.5 s, rounded up.
const HOOK_SECONDS = 2;

/** A leader renews until it exits, which is at once at best and at the end of its grace period at worst. */
function handover(release: Release, grace: number, duration?: number): LockStatus['handoverSeconds'] {
  if (release === 'before-stop') return { min: 0, max: HOOK_SECONDS };
  if (release === 'after-exit') return { min: 0, max: grace };
  return duration === undefined ? null : { min: duration, max: duration + grace };
}

/** Only where a restart would bring the hook. */
function wasMissed(pod: Pod, setup: Setup): boolean {
  const { namespace } = pod.metadata;
  const served = setup.state !== 'absent' && setup.preStop;
  const reached = watches(setup, namespace) && namespace !== setup.namespace;
  return served && reached && !isFinished(pod) && !isDeleting(pod) && missedInjection(pod);
}

export function isEnrolled(pod: Pod, { targets }: Setup): boolean {
  return !('reason' in enrol(pod, targets));
}

export function workloadIn(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { kind, namespace: pod.metadata.namespace, name };
}

export function workloadKey(workload: Workload): string {
  return `${workload.kind}:${lockKey(workload)}`;
}
