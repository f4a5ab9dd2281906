import { type Claim, isOwned } from '../../holder/rules/claim.ts';
import { type Lock, lockKey } from '../../model/locks/lock.ts';
import { isDeleting } from '../../model/pods.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { PROOF_MS, SHIM_BUDGET_MS } from '../../model/timings.ts';
import { type Action, lookAgain, report } from './actions.ts';
import type { Facts } from './facts.ts';
import { whyContested } from './mark.ts';

const RETRY_MS = 1000;

/**
 * Frees what a fenced pod still holds, since it can renew nothing. Its shim or a successor's bid gets the time to come
 * first. This covers the pod's other offered locks, a shim that has died, and a release that the fence has refused
 * because another webhook edited it.
 */
export function releaseBehindFence(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  const { enrolled, claims, offers, bidOn, fencedAt = 0, now } = facts;
  const leftMs = fencedAt + SHIM_BUDGET_MS - now.monotonic;
  const isDue = (lock: Lock): boolean => leftMs <= 0 || (bidOn.length > 0 && !bidOn.includes(lockKey(lock)));
  const later = leftMs > 0 ? [lookAgain(leftMs)] : [];
  // An offer that cannot be released goes back to its holder.
  const withdrawals = offers.filter(isDue).map((lock): Action => ({ type: 'withdraw', lock }));
  // An entry alone frees nothing: the fence does not stop a pod that must be handed over after exit.
  const isStopped =
    enrolled && isDeleting(enrolled.pod) && plan?.release === 'before-stop' && !whyContested(facts);
  const due = isStopped ? claims.filter((claim) => isOwned(claim) && isDue(claim.locks[0])) : [];
  return [...later, ...(due.length > 0 ? releaseOnProof(facts, due, withdrawals) : withdrawals)];
}

function releaseOnProof({ proof, now }: Facts, due: Claim[], withdrawals: Action[]): Action[] {
  const ageMs = now.monotonic - (proof?.at ?? -Infinity);
  if (proof?.isProven === false) {
    const reports = due.map((claim) => report('not-released', claim, { reason: 'no-proof' }));
    return [...reports, ...withdrawals, ageMs < RETRY_MS ? lookAgain(RETRY_MS - ageMs) : { type: 'prove' }];
  }
  if (ageMs > PROOF_MS) return [{ type: 'prove' }];
  const finding = { reason: 'fenced' } as const;
  return [
    ...due.map((claim): Action => ({ type: 'release', lock: claim.locks[0], claim, finding })),
    ...withdrawals,
  ];
}
