/** Estimates how long a handover takes, from the lock's timings and from the spec and start-up of its holder. */
import { graceSeconds } from '../../../inject/rules/hook.ts';
import { ownGraceSeconds } from '../../../inject/rules/wait.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import type { Lock } from '../../../model/locks/lock.ts';
import { parseTime } from '../../../model/time.ts';
import type { Coverage, Release } from './coverage.ts';
import type { Range } from './history.ts';
import { hasOwnHook } from './pre-stop.ts';
import type { PodRow } from './rows.ts';

export interface Times {
  /** From the start of the holder's shutdown until a successor may take the lock. */
  handoverSeconds: Range | null;
  retryPeriod: Timing | null;
  /** From the same start until a standby has taken it, which adds its poll. */
  takeoverSeconds: Range | null;
  /** For a pod that waits: from its fence or its exit until the successor holds the lock. */
  gapSeconds: Range | null;
  /** With no standby: how long a replacement needs to start, which may come on top of the takeover. */
  startup: Timing | null;
}

export const NO_TIMES: Times = {
  handoverSeconds: null,
  retryPeriod: null,
  takeoverSeconds: null,
  gapSeconds: null,
  startup: null,
};

// A fence with its proof, or the kubelet's report of an exit, rounded up.
const HELD_WRITE_SECONDS = 1;

// The hook's budget of 1.5 s, rounded up.
const HOOK_SECONDS = 2;

export function timesOf(row: PodRow, { release, wait }: Coverage, hasStandby: boolean): Times {
  const { pod, lock } = row;
  const waited = wait?.state === 'declined' ? 0 : (wait?.seconds ?? 0);
  const handoverSeconds = handover(row, release, waited > 0);
  const retryPeriod = retryPeriodOf(lock);
  const startup = hasStandby ? null : startupOf(pod);
  if (!handoverSeconds || !retryPeriod) return { ...NO_TIMES, handoverSeconds, startup };

  // A standby counts the lease duration from the poll at which it saw the last renewal.
  const polls = pollSeconds(retryPeriod) * (release === 'on-expiry' ? 2 : 1);
  const takeoverSeconds = { ...handoverSeconds, max: handoverSeconds.max + polls };
  // A new pod may start, just miss the offer, and sleep.
  const shortfall = startupOf(pod).seconds + pollSeconds(retryPeriod) - waited;
  const gapSeconds = waited > 0 ? { min: 0, max: Math.max(HELD_WRITE_SECONDS, shortfall) } : null;
  return { handoverSeconds, retryPeriod, takeoverSeconds, gapSeconds, startup };
}

/** A leader renews until it exits, which is at the end of its grace period at worst. Its own preStop may take as long. */
function handover({ pod, lock }: PodRow, release: Release, waits: boolean): Range | null {
  const grace = waits ? graceSeconds(pod.spec) : ownGraceSeconds(pod.spec);
  if (release === 'before-stop' && !hasOwnHook(pod)) return { min: 0, max: HOOK_SECONDS };
  const duration = release === 'on-expiry' ? lock.durationSeconds : 0;
  return duration === undefined ? null : { min: duration, max: duration + grace };
}

export interface Timing {
  seconds: number;
  /** True if the time was not observed. It is then a guess that errs on the long side. */
  estimated: boolean;
}

/** client-go adds up to 1.2 retry periods of jitter to each pause of a standby. */
const PERIODS_PER_POLL = 2.2;
/** The common timings have retry periods of up to a quarter of the lease duration: 15/2, 60/15, 137/26, 270/60. */
const PERIODS_PER_LEASE = 4;

const USUAL_STARTUP: Timing = { seconds: 30, estimated: true };
/** A longer start-up is ignored: it more likely comes from an outage, a new node, or a probe that failed later. */
const LONGEST_STARTUP_SECONDS = 300;

/** A leader renews once in each retry period. */
export function retryPeriodOf({ renewals, durationSeconds = 0 }: Lock): Timing | undefined {
  if (renewals?.periodMs !== undefined) {
    return { seconds: Math.max(1, Math.round(renewals.periodMs / 100)) / 10, estimated: false };
  }
  return durationSeconds > 0
    ? { seconds: Math.ceil(durationSeconds / PERIODS_PER_LEASE), estimated: true }
    : undefined;
}

/** The longest time between two tries of a standby. */
export function pollSeconds(retryPeriod: Timing): number {
  return Math.ceil(retryPeriod.seconds * PERIODS_PER_POLL);
}

/** The time from the pod's creation until it was Ready, or else until it ran. A restart overwrites both times. */
export function startupOf(pod: Pod): Timing {
  if (hasRestarted(pod)) return USUAL_STARTUP;
  const createdAt = parseTime(pod.metadata.creationTimestamp) ?? NaN;
  const seconds = [readySince(pod) ?? NaN, runningSince(pod) ?? NaN]
    .map((time) => Math.ceil((time - createdAt) / 1000))
    .find((each) => each >= 0 && each <= LONGEST_STARTUP_SECONDS);
  return seconds === undefined ? USUAL_STARTUP : { seconds, estimated: false };
}

export function hasRestarted({ status }: Pod): boolean {
  return status?.containerStatuses?.some(({ restartCount }) => restartCount > 0) ?? false;
}

/** Undefined if the pod is not Ready, and NaN if it does not say since when. */
export function readySince({ status }: Pod): number | undefined {
  const conditions: { type: string; status: string; lastTransitionTime?: string }[] =
    status?.conditions ?? [];
  const ready = conditions.find((each) => each.type === 'Ready' && each.status === 'True');
  return ready && (parseTime(ready.lastTransitionTime) ?? NaN);
}

/** Undefined unless all its containers run. */
export function runningSince({ status }: Pod): number | undefined {
  const times = (status?.containerStatuses ?? []).map(
    ({ state }) => parseTime(state?.running?.startedAt) ?? NaN,
  );
  const last = Math.max(...times);
  return Number.isFinite(last) ? last : undefined;
}
