/** Estimates of how long a handover takes, from the lock's timings and the pod's spec. */
import { graceSeconds } from '../../../inject/rules/hook.ts';
import { ownGraceSeconds } from '../../../inject/rules/wait.ts';
import type { Release } from './coverage.ts';
import type { Held } from './holdings.ts';
import type { Range } from './measured.ts';
import { hasStandbyIn } from './outlook.ts';
import { ownHookSeconds } from './own-hook.ts';
import { pollSeconds, retryPeriodOf, startupOf, type Timing } from './pace.ts';
import { secondsUntilAsked, type WaitStatus } from './waiting.ts';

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

export function timesOf(held: Held, release: Release, wait: WaitStatus | undefined): Times {
  const { pod, lock, outlook } = held;
  const waited = wait?.state === 'declined' ? 0 : (wait?.seconds ?? 0);
  const handoverSeconds = handover(held, release, waited > 0);
  const retryPeriod = retryPeriodOf(lock);
  const startup = hasStandbyIn(outlook) ? null : startupOf(pod);
  if (!handoverSeconds || !retryPeriod) return { ...NO_TIMES, handoverSeconds, startup };

  // A standby counts the lease duration from the poll at which it saw the last renewal.
  const polls = pollSeconds(retryPeriod) * (release === 'on-expiry' ? 2 : 1);
  const takeoverSeconds = { ...handoverSeconds, max: handoverSeconds.max + polls };
  const shortfall = secondsUntilAsked(retryPeriod, startupOf(pod)) - waited;
  const gapSeconds = waited > 0 ? { min: 0, max: Math.max(HELD_WRITE_SECONDS, shortfall) } : null;
  return { handoverSeconds, retryPeriod, takeoverSeconds, gapSeconds, startup };
}

/** A leader renews until it exits: after its own preStop at best, and at the end of its grace period at worst. */
function handover({ pod, lock }: Held, release: Release, waits: boolean): Range | null {
  const { min, max } = ownHookSeconds(pod);
  const grace = waits ? graceSeconds(pod.spec) : ownGraceSeconds(pod.spec);
  if (release === 'before-stop') return { min, max: max + HOOK_SECONDS };
  if (release === 'after-exit') return { min, max: grace };
  const duration = lock.durationSeconds;
  return duration === undefined ? null : { min: duration + min, max: duration + grace };
}
