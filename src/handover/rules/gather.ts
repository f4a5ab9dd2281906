/**
 * A successor asks for each of a pod's locks at a time of its own. If the first bid stopped the leader, the other locks
 * would lie idle until their next polls. So that bid is held, and the leader works on, until the others have come.
 */
import { lockKey } from '../../model/locks/lock.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { parseTime, toMonotonic } from '../../model/time.ts';
import type { Facts, HeldBid } from './facts.ts';

/** client-go sleeps for up to 2.2 retry periods between two tries. The rest is for the calls. */
const LONGEST_POLL = 2.3;
/** What is kept of a bid's time for the fence, or for an app that exits at once. */
const RESERVE_MS = 1500;

/**
 * Up to when to hold the bids without stopping the leader. A bid may be with another replica, or may never come, as for
 * an election that begins only once the first is won. So this ends after one poll, and in time for each bid that is held.
 */
export function gatherUntil(facts: Facts, plan: LeaderSpec | undefined): number {
  const { bids, offers, fencedAt, stoppedAt, now } = facts;
  const asked = new Set(bids.map(({ old }) => lockKey(old)));
  const missing = offers.filter((lock) => !asked.has(lockKey(lock)));
  if (missing.length === 0 || plan?.wait !== 'granted' || (fencedAt ?? stoppedAt) !== undefined)
    return -Infinity;

  const periodMs = Math.max(...missing.map(({ renewals }) => renewals?.periodMs ?? 0));
  const reserveMs = ({ heldSince, lastDeadline }: HeldBid): number =>
    Math.max(RESERVE_MS, plan.release === 'before-stop' ? 0 : (lastDeadline - heldSince) / 3);
  return Math.min(
    toMonotonic(parseTime(plan.waitUntil) ?? 0, now) - RESERVE_MS,
    ...bids.map((bid) =>
      Math.min(bid.heldSince + periodMs * LONGEST_POLL, bid.lastDeadline - reserveMs(bid)),
    ),
  );
}
