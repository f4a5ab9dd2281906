/** What the machine can ask for. act.ts does it. */
import type { Claim } from '../../holder/rules/claim.ts';
import { type Lock, lockKey } from '../../model/locks/lock.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import type { LeaderSpec } from '../../model/records.ts';
import type { Report } from './report.ts';

/** `clear`: the old leader is out of the way. `pending`: it is on its way out, but the time is up. */
export type Answer = 'clear' | 'pending' | 'refused';

export type Action =
  /** It is proven only for bids. A mark's shim gets its own proof, and an expired lock needs none. */
  | { type: 'fence'; claims: Claim[]; deadline: number; mark?: string; bids: number[] }
  /** Tells the shim to return, so that the app gets SIGTERM. */
  | { type: 'stop' }
  | { type: 'prove' }
  | { type: 'list-heartbeats' }
  /** Deletes the pod, gracefully. */
  | { type: 'replace'; claim: Claim }
  | { type: 'release'; lock: Lock; claim: Claim; finding: Finding }
  /** `decline` tells the shim to stop waiting for an answer to its mark. */
  | { type: 'offer' | 'withdraw' | 'decline'; lock: Lock }
  /** Keeps the gate shut for `ms` after the last renewal. */
  | { type: 'prolong'; lock: Lock; ms: number }
  /** With `mayBeStale`, the cache alone is not enough for this answer, even if the bid has been checked. */
  | { type: 'answer'; bid: number; answer: Answer; mayBeStale?: boolean }
  /** Writes the Leader, or with no spec deletes it. */
  | { type: 'record'; spec: LeaderSpec | undefined }
  | ({ type: 'report' } & Report)
  | { type: 'look-again'; inMs: number };

export function ofType<T extends Action['type']>(actions: Action[], ...types: T[]): (Action & { type: T })[] {
  return actions.filter((action): action is Action & { type: T } =>
    (types as string[]).includes(action.type),
  );
}

export function report(outcome: Report['outcome'], claim: Claim, { reason, detail }: Finding): Action {
  return { type: 'report', outcome, claim, finding: detail === undefined ? { reason } : { reason, detail } };
}

/** In `observe` mode it only says what it would have done. */
export function release(claim: Claim, reason: Reason): Action {
  if (claim.settings.mode === 'observe') return report('would-release', claim, { reason });
  return { type: 'release', lock: claim.locks[0], claim, finding: { reason } };
}

export function lookAgain(inMs: number): Action {
  return { type: 'look-again', inMs };
}

/** Keeps the first write of each lock. */
export function onePerLock(actions: Action[]): Action[] {
  const written = new Set<string>();
  return actions.filter(
    (action) =>
      !('lock' in action) || (!written.has(lockKey(action.lock)) && written.add(lockKey(action.lock))),
  );
}
