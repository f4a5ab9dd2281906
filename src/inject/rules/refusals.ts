/**
 * Admission runs on after the webhook has answered, so the webhook never hears of a refusal. All that shows is an
 * owner that asks again, although no pod has come of its last request. Whether we are the cause is found by trying
 * less. That is only a guess, and is stored only once a pod has come of it.
 */
import { type Step, stepBelow } from './steps.ts';

/** Far longer than a pod takes to show in a watch. A ReplicaSet asks again at 2.6 s and 5.1 s, a Job at 3 s and 7 s. */
const PATIENCE_MS = 2000;
/** After a longer pause, whatever refused the last pod may well have ended by itself. */
const RECENT_MS = 20_000;
/** How long an owner gets the hook again, once a quota has refused its pod without it too. */
const QUOTA_PAUSE_MS = 10 * 60_000;

/** An owner's requests since its last pod appeared. */
export interface Streak {
  template: string;
  step: Step;
  /** When the first request got this step, and how many have. */
  since: number;
  requests: number;
  lastAt: number;
  /** Whether a pod of the workload was terminating at the last request. */
  wasCrowded: boolean;
  /** Set once the step is lower than the streak began with. */
  detail?: string;
  /** Whether the step above was refused just before `since`. */
  followsRefusal?: boolean;
}

/** Whether the requests at this step have come to nothing. A single one, long ago, may have met any passing fault. */
export function isRefused({ since, requests }: Streak, now: number): boolean {
  return now - since >= PATIENCE_MS && (requests > 1 || now - since < RECENT_MS);
}

/** What a ReplicaSet says of its refusal. It keeps the first message until a pod is admitted. */
export type Failure = { message: string } | 'none' | 'unknown';

/** The streak with which to answer a request, once `isRefused`. `first` is the step that it began with. */
export function afterRefusal(streak: Streak, failure: Failure, first: Step, now: number): Streak {
  if (failure === 'none') return streak;
  const detail = failure === 'unknown' ? 'its owner asked again, and no pod had appeared' : failure.message;
  // A quota is the last to judge a pod, so every policy has admitted the hook. It is seldom full because of us.
  const isQuota = detail.includes('exceeded quota');
  // The room may have come free just now, and a pod with less would then seem to prove that it was our fault.
  if (isQuota && streak.wasCrowded) return streak;
  if (streak.step === 'no-hook') {
    // Any other refusal may hide one that is our doing, and the owner's next try can be many minutes away.
    return isQuota ? { ...streak, step: first, since: now + QUOTA_PAUSE_MS, detail: undefined } : streak;
  }
  const followsRefusal = now - streak.lastAt < RECENT_MS;
  return { ...streak, step: stepBelow(streak.step), since: now, requests: 0, detail, followsRefusal };
}

/** Whether a pod that is admitted now shows that the step above is what was refused. */
export function isTrial({ followsRefusal = false, requests }: Streak): boolean {
  return followsRefusal && requests === 1;
}

/** Whether even a pod with nothing but our note has been refused. A policy on annotations may be the cause. */
export function isNoteRefused(streak: Streak, now: number): boolean {
  return streak.step === 'no-hook' && now - streak.since >= PATIENCE_MS;
}
