/**
 * What becomes of a held bid. It is signed off only once the old leader is provably fenced or has exited, or the lock
 * has expired or been released. Any other answer leaves it to the gate, which refuses it, and the successor tries again.
 * A forged bid can end a wait that has begun, as a successor could, but cannot start one.
 */
import { type Claim, isOwned } from '../../holder/rules/claim.ts';
import { type Lock, lockKey } from '../../model/locks/lock.ts';
import { isDeleting, waitOf } from '../../model/pods.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { PROOF_MS } from '../../model/timings.ts';
import { type Action, type Answer, lookAgain } from './actions.ts';
import { decideExit } from './exit.ts';
import type { Facts, HeldBid } from './facts.ts';
import { whyContested } from './mark.ts';
import { drainEndsAt } from './offer.ts';
import { whyNoOffer } from './wait.ts';
import { isSameOffer } from '../../model/locks/offer.ts';
import { expiresAt, renewalDueAt } from '../../model/locks/renewals.ts';
import { gatherUntil } from './gather.ts';

/** No watch shows that a lock has expired, or that a caller has hung up. */
const LOOK_MS = 100;

type Verdict = { answer: Answer; mayBeStale?: true } | { needs: 'fence' | 'stop' | 'time' };

export function answerBids(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  return facts.bids.map((bid) => {
    const verdict = verdictOn(bid, facts, plan);
    if ('answer' in verdict) return { type: 'answer', bid: bid.id, ...verdict };
    return lookAgain(Math.min(LOOK_MS, bid.deadline - facts.now.monotonic));
  });
}

/** Stops the old leader for the bids that cannot be answered yet. */
export function makeWay(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  const needing = (what: string): HeldBid[] =>
    facts.bids.filter((bid) => {
      const verdict = verdictOn(bid, facts, plan);
      return 'needs' in verdict && verdict.needs === what;
    });
  const bids = needing('fence');
  if (bids.length === 0) return needing('stop').length > 0 ? [{ type: 'stop' }] : [];
  const deadline = Math.min(facts.now.monotonic + PROOF_MS, Math.max(...bids.map((bid) => bid.deadline)));
  return [{ type: 'fence', claims: facts.claims.filter(isOwned), deadline, bids: bids.map(({ id }) => id) }];
}

/** First by what has become of the lock, and then by what has become of its leader. */
function verdictOn(bid: HeldBid, facts: Facts, plan: LeaderSpec | undefined): Verdict {
  const { old, current } = bid;
  const now = facts.now.monotonic;
  if (!current || !isSameOffer(current, old))
    return { answer: current && wasReleasedSince(old, current) ? 'clear' : 'refused' };
  if (bid.fence === 'proven') return { answer: 'clear' };
  // A leader that we told to stop may drain without renewing. Without us, its replacement would have come too late to meet it.
  if (now >= Math.max(expiresAt([old]), drainEndsAt(facts))) return { answer: 'clear', mayBeStale: true };
  return verdictOnLeader(bid, facts, plan);
}

function verdictOnLeader(bid: HeldBid, facts: Facts, plan: LeaderSpec | undefined): Verdict {
  const { enrolled, now } = facts;
  const claim = offeringClaim(facts, bid.old);
  // A replica that was frozen finds bids whose callers have long given up. Nobody would take the leader's place.
  if (!enrolled || !claim || bid.hasHungUp) return { answer: 'refused', mayBeStale: true };
  if (decideExit(claim, enrolled, now)?.action === 'release') return { answer: 'clear' };
  if (now.monotonic < gatherUntil(facts, plan)) return untilDeadline(bid, facts);
  const canFence = plan?.release === 'before-stop' && enrolled.goneAt === undefined;
  return canFence && !bid.fence ? { needs: 'fence' } : untilExit(bid, facts);
}

function untilExit(bid: HeldBid, facts: Facts): Verdict {
  const { enrolled, stoppedAt, now } = facts;
  // A leader that has fallen silent is not told, so that its lock expires as usual.
  const isSilent = renewalDueAt(bid.current ?? bid.old, now.monotonic) <= now.monotonic;
  if (stoppedAt === undefined && !isSilent && enrolled?.goneAt === undefined) return { needs: 'stop' };
  return untilDeadline(bid, facts);
}

function untilDeadline({ deadline }: HeldBid, { now }: Facts): Verdict {
  return now.monotonic < deadline ? { needs: 'time' } : { answer: 'pending' };
}

/** The claim to the lock, if the pod may offer it. It has the times of `old`, since the exit must come after those. */
function offeringClaim(facts: Facts, old: Lock): Claim | undefined {
  const claim = facts.claims.find((each) => isOwned(each) && lockKey(each.locks[0]) === lockKey(old));
  if (!claim || !isDeleting(claim.pod) || waitOf(claim.pod.spec) === undefined) return undefined;
  if (whyContested(facts) || whyNoOffer([claim])) return undefined;
  return { ...claim, locks: [old], acquiredAt: old.acquiredAt, renewedAt: old.renewedAt };
}

/**
 * A write that replaces `old` can then no longer be stored, so signing it off is safe. The API server meets the conflict
 * and calls again with the released Lease, whereas a refusal would cost the successor a whole retry period.
 */
function wasReleasedSince(old: Lock, lease: Lock): boolean {
  return lease.resourceVersion !== old.resourceVersion && lease.holder === '' && lease.offer !== 'open';
}
