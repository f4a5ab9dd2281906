/** What the controller does about a standing offer. */
import type { Lock } from '../../objects/locks/lock.ts';
import { overdueAt } from '../../objects/locks/renewals.ts';
import type { Reason } from '../../objects/reasons/index.ts';
import type { LeaderSpec } from '../../objects/records.ts';
import { parseTime } from '../../objects/time.ts';

export type Upkeep =
  | { action: 'release' }
  | { action: 'withdraw'; reason: Reason }
  /** `until` is when to look again. */
  | { action: 'leave'; until?: number };

export interface OfferFacts {
  lock: Lock;
  leader: LeaderSpec | undefined;
  fenced: boolean;
  now: number;
}

export function decideUpkeep({ lock, leader, fenced, now }: OfferFacts): Upkeep {
  // A fenced pod cannot renew, so no holder could be given the lock back.
  if (fenced) return { action: 'release' };
  // A successor has asked and the pod is draining. The offer stands, so that a later try is held too.
  if (leader?.stop) return { action: 'leave' };
  if (leader?.wait !== 'granted') return { action: 'withdraw', reason: reasonOf(leader) };

  const waitUntil = parseTime(leader.waitUntil) ?? 0;
  if (waitUntil <= now) return { action: 'withdraw', reason: 'wait-over' };
  // Until a period has been seen, it is taken to be as long as a renew deadline.
  const { renewals = { seenAt: now }, durationSeconds = 0 } = lock;
  const overdue = overdueAt(renewals, renewals.periodMs ?? durationSeconds * 500);
  if (overdue <= now) return { action: 'withdraw', reason: 'retake-overdue' };
  return { action: 'leave', until: Math.min(waitUntil, overdue) };
}

export function reasonOf(leader: LeaderSpec | undefined): Reason {
  return (leader?.waitReason ?? 'offer-ended') as Reason;
}
