/**
 * A mark is the annotation by which a shim says that the app's own hook has run. It asks for the fence, or with `/wait`
 * for an offer. No answer is promised in time: a shim that gets none releases nothing, and the lock is freed after exit.
 */
import { type Claim, isOwned } from '../../holder/rules/claim.ts';
import { type Lock, lockKey } from '../../model/locks/lock.ts';
import { isDeleting } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { parseTime, toMonotonic } from '../../model/time.ts';
import { MARK_LEAST_LEFT_MS, MARK_MOST_LEFT_MS } from '../../model/timings.ts';
import { type Action, report } from './actions.ts';
import type { Facts } from './facts.ts';
import { whyReplacedAfterExit } from './successor.ts';

/** No replica will fence such a pod, so its shim is told not to wait. A liveness kill runs the hook without a deletion. */
const FINAL: Reason[] = ['not-deleting', 'no-successor', 'successor-blocked'];

export interface Mark {
  podUid: string;
  deadline: number;
  asksFor: 'fence' | 'offer';
}

export function parseMark(text = ''): Mark | undefined {
  const [podUid, time, ...rest] = text.split('/');
  const deadline = parseTime(time);
  if (!podUid || deadline === undefined) return undefined;
  if (rest.length === 0) return { podUid, deadline, asksFor: 'fence' };
  return rest.join('/') === 'wait' ? { podUid, deadline, asksFor: 'offer' } : undefined;
}

type Marked = Mark & { claim: Claim; lock: Lock };

/** The pod's own mark that asks for this, unless it has been declined. */
export function markFor(asksFor: Mark['asksFor'], claims: Claim[]): Marked | undefined {
  const marks = claims.flatMap((claim) =>
    claim.locks.flatMap((lock) => {
      const mark = lock.protection || lock.mark === lock.declined ? undefined : parseMark(lock.mark);
      return mark?.podUid === claim.pod.metadata.uid ? { ...mark, claim, lock } : [];
    }),
  );
  return marks.filter((mark) => mark.asksFor === asksFor).sort((a, b) => b.deadline - a.deadline)[0];
}

export function answerMark(facts: Facts, plan: LeaderSpec | undefined): Action[] {
  const { claims, now } = facts;
  const forOffer = markFor('offer', claims);
  if (forOffer && !isDeleting(forOffer.claim.pod)) return [{ type: 'decline', lock: forOffer.lock }];

  const marked = markFor('fence', claims);
  if (!marked) return [];
  const { claim, lock } = marked;
  const refusal = whyNotNow(facts, marked) ?? whyNotFenced(facts, plan, marked);
  if (!refusal) {
    const deadline = toMonotonic(marked.deadline, now);
    return [{ type: 'fence', claims: claims.filter(isOwned), deadline, mark: lock.mark, bids: [] }];
  }
  const told = report('not-fenced', claim, refusal);
  return FINAL.includes(refusal.reason) ? [{ type: 'decline', lock }, told] : [told];
}

function whyNotNow({ enrolled, install, now, failedFence }: Facts, marked: Marked): Finding | undefined {
  const left = marked.deadline - now.wall;
  if (enrolled?.goneAt !== undefined) return { reason: 'no-termination' };
  if (!isDeleting(marked.claim.pod)) return { reason: 'not-deleting' };
  if (failedFence && failedFence.mark === marked.lock.mark) return failedFence.finding;
  if (!install.fenceInPlace) return { reason: 'fence-missing' };
  if (left < MARK_LEAST_LEFT_MS) return { reason: 'mark-late' };
  return left > MARK_MOST_LEFT_MS ? { reason: 'clock-skew' } : undefined;
}

function whyNotFenced(facts: Facts, plan: LeaderSpec | undefined, { claim }: Marked): Finding | undefined {
  const contested = whyContested(facts);
  if (contested) return contested;
  if (!plan || !isOwned(claim)) return { reason: 'not-holder' };
  if (plan.release !== 'before-stop') return { reason: (plan.reason ?? 'not-pre-stop') as Reason };
  return facts.successors && whyReplacedAfterExit(claim.pod, facts.successors.peers, facts.successors.owners);
}

/** The shim frees every lock in its Leader. If another pod may hold one of them, fencing this pod would not stop that. */
export function whyContested({ claims, leader }: Facts): Finding | undefined {
  const listed = new Set(leader?.spec.locks.map(lockKey));
  return claims
    .filter(({ locks }) => listed.has(lockKey(locks[0])))
    .flatMap(({ refusals }) => refusals)
    .find(({ reason }) => reason !== 'access-denied');
}
