/** How long a successor needs before it asks for a lock, as the present holder shows it. */
import type { Lock } from '../../../objects/locks/lock.ts';
import type { Pod } from '../../../objects/kubernetes.ts';
import { parseTime } from '../../../objects/time.ts';

export interface Timing {
  seconds: number;
  /** It was not seen, and is a guess that errs on the long side. */
  estimated: boolean;
}

/** client-go adds up to 1.2 retry periods of jitter to each pause of a standby. */
const PERIODS_PER_POLL = 2.2;
/** The common timings have retry periods of up to a quarter of the lease duration: 15/2, 60/15, 137/26, 270/60. */
const PERIODS_PER_LEASE = 4;

const USUAL_STARTUP: Timing = { seconds: 30, estimated: true };
/** A longer time more likely tells of an outage, a node that had to be made, or a probe that failed later. */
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

/** From the pod's creation until it was ready, or else until it ran. A restart has overwritten both times. */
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
