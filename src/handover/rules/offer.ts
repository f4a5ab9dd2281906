/**
 * An offer blanks a Lease's holder while its leader works on, so that a successor bids. These rules make, keep and end
 * it. They do not keep others from taking an offered Lease. The gate does that, until the offer's `until`.
 */
import { isOwned } from '../../holder/rules/claim.ts';
import { lockKey } from '../../model/locks/lock.ts';
import { renewalDueAt } from '../../model/locks/renewals.ts';
import type { Reason } from '../../model/reasons/index.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { parseTime } from '../../model/time.ts';
import { PROLONG_MS } from '../../model/timings.ts';
import { type Action, lookAgain, report } from './actions.ts';
import type { Facts } from './facts.ts';
import { longestDrainMs } from './longer-grace.ts';
import { markFor } from './mark.ts';

/** How long the offer of a pod that is gone is left to a held bid or to the release after exit, which usually end it. */
const GONE_MS = 1000;

/** The mark's deadline is not compared, so a node's clock may be off. An offer after SIGTERM is as safe as one before. */
export function offerOnMark({ claims }: Facts, plan: LeaderSpec | undefined): Action[] {
  if (plan?.wait !== 'granted' || !markFor('offer', claims)) return [];
  const locks = claims.filter(isOwned).map(({ locks }) => locks[0]);
  return locks.filter(({ offer }) => offer !== 'open').map((lock) => ({ type: 'offer', lock }));
}

/** The offers stand for as long as the wait is granted. `whyOfferEnded` is among the reasons for which it is not. */
export function withdrawOffers(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  const { enrolled, claims, offers, now } = facts;
  const goneForMs = enrolled?.goneAt === undefined ? undefined : now.monotonic - enrolled.goneAt;
  if (goneForMs !== undefined && goneForMs < GONE_MS) return [lookAgain(GONE_MS - goneForMs)];

  const byKey = new Map(claims.map((claim) => [lockKey(claim.locks[0]), claim]));
  return offers.flatMap((lock) => {
    const claim = byKey.get(lockKey(lock));
    if (plan?.wait === 'granted' && claim && isOwned(claim)) {
      const leftMs = (parseTime(plan.waitUntil) ?? 0) - now.wall;
      return [lookAgain(Math.min(leftMs, renewalDueAt(lock, now.monotonic) - now.monotonic))];
    }
    const reason = (plan?.waitReason ?? 'offer-ended') as Reason;
    return [...(claim ? [report('withdrawn', claim, { reason })] : []), { type: 'withdraw', lock }];
  });
}

/** A pod offers all its locks or none, and only once. */
export function whyOfferEnded({ claims, offers, leader, now }: Facts): Reason | undefined {
  const isHeldAgain = claims.some((claim) => isOwned(claim) && claim.locks[0].offer !== 'open');
  // The webhook has missed a renewal, which then named its holder.
  if (leader?.spec.phase === 'offered' && isHeldAgain) return 'offer-ended';
  if (offers.length === 0) return undefined;
  // A shim returns when its Leader is gone, and asks for the fence when the wait is over by its own clock.
  if (!leader) return 'offer-ended';
  if (markFor('fence', claims)) return 'wait-over';
  // Some libraries step down when they read a blank holder. Then nobody works while the pod waits.
  return offers.some((lock) => renewalDueAt(lock, now.monotonic) <= now.monotonic)
    ? 'retake-overdue'
    : undefined;
}

/**
 * A successor has asked, and the pod drains. The offers stand, so that no later try meets the drain either. An app may
 * stop renewing at SIGTERM, so the gate is then kept shut until its own grace period is over.
 */
export function prolongOffers(facts: Facts): Action[] {
  const now = facts.now.monotonic;
  const endsAt = drainEndsAt(facts);
  return facts.offers.flatMap((lock): Action[] => {
    const dueAt = renewalDueAt(lock, now);
    if (dueAt > now) return [lookAgain(dueAt - now)];
    const seenAt = lock.renewals?.seenAt ?? now;
    const stepEndsAt = seenAt + (Math.floor((now - seenAt) / PROLONG_MS) + 1) * PROLONG_MS;
    const prolong: Action = { type: 'prolong', lock, ms: Math.min(stepEndsAt, endsAt) - seenAt };
    return stepEndsAt < endsAt ? [prolong, lookAgain(stepEndsAt - now)] : [prolong];
  });
}

/** Up to when a pod that was told to stop may work on. */
export function drainEndsAt({ enrolled, stoppedAt }: Pick<Facts, 'enrolled' | 'stoppedAt'>): number {
  return enrolled && stoppedAt !== undefined ? stoppedAt + longestDrainMs(enrolled.pod) : -Infinity;
}
