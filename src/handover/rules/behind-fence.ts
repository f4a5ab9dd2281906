import { isOwned } from '../../holder/rules/claim.ts';
import { lockKey } from '../../model/locks/lock.ts';
import { isDeleting } from '../../model/pods.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { SHIM_BUDGET_MS } from '../../model/timings.ts';
import { type Action, lookAgain } from './actions.ts';
import type { Facts } from './facts.ts';
import { whyContested } from './mark.ts';

/**
 * Frees what a fenced pod still holds, since it can renew nothing. Its shim or a successor's bid gets the time to come
 * first. This covers the pod's other offered locks, a shim that has died, and a release that the fence has refused
 * because another webhook edited it.
 */
export function releaseBehindFence(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  const { enrolled, claims, offers, bidOn, fencedAt = 0, now } = facts;
  const leftMs = fencedAt + SHIM_BUDGET_MS - now.monotonic;
  const isDue = (key: string): boolean => leftMs <= 0 || (bidOn.length > 0 && !bidOn.includes(key));
  // An entry alone frees nothing: the fence does not stop a pod that must be handed over after exit.
  const isStopped = enrolled && isDeleting(enrolled.pod) && plan?.release === 'before-stop' && !whyContested(facts);
  const releases = (isStopped ? claims.filter(isOwned) : []).map(
    (claim) => ({ type: 'release', lock: claim.locks[0], claim, finding: { reason: 'fenced' } }) as const,
  );
  // An offer that cannot be released goes back to its holder.
  const withdrawals = offers.map((lock) => ({ type: 'withdraw', lock }) as const);
  return [...releases, ...withdrawals].map((action) => (isDue(lockKey(action.lock)) ? action : lookAgain(leftMs)));
}
