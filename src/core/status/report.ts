/** All that `status` says, as data. Scripts read it, so fields are only ever added. */
import { enrol } from '../enrolment/enrol.ts';
import { watches } from '../enrolment/namespaces.ts';
import type { Mode } from '../enrolment/settings.ts';
import { groupBy } from '../group-by.ts';
import { graceSeconds } from '../inject/hook.ts';
import { missedInjection } from '../inject/plan.ts';
import { type LockKind, lockKey } from '../locks/lock.ts';
import type { Pod } from '../objects.ts';
import { isDeleting, isFinished, workloadOf } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { type Advice, advise, isMendable } from './advice.ts';
import { type Coverage, coverPod, type Release, whyNoPod } from './coverage.ts';
import { type Holding, isHeld } from './holdings.ts';
import type { Setup } from './setup.ts';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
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
  handoverSeconds: { min: number; max: number } | null;
  reasons: Finding[];
}

export interface Report {
  locks: LockStatus[];
  suggestions: ({ workload: Workload } & Advice)[];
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
  return {
    locks: sorted.map((holding) => lockStatus(holding, coverageOf(holding))),
    suggestions: [...groupBy(held, ({ pod }) => [workloadKey(workloadIn(pod))]).values()]
      .filter((own) => own.some(needsAdvice))
      .map((own) => ({ workload: workloadIn(own[0].pod), ...advise(own, setup) })),
    missedInjection: pods
      .filter((pod) => wasMissed(pod, setup))
      .map((pod) => ({
        namespace: pod.metadata.namespace,
        name: pod.metadata.name,
        workload: workloadIn(pod),
      })),
  };
}

function lockStatus({ lock, election, pod, guessed }: Holding, coverage: Coverage): LockStatus {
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
    handoverSeconds: pod ? handover(release, graceSeconds(pod.spec), lock.durationSeconds) : null,
    reasons: findings,
  };
}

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

function workloadIn(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { kind, namespace: pod.metadata.namespace, name };
}

export function workloadKey(workload: Workload): string {
  return `${workload.kind}:${lockKey(workload)}`;
}
