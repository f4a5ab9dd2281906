/** Follows one lock from its old leader to the next. Times are when the controller saw a change, on its own clock. */
import type { Claim } from '../../holder/rules/claim.ts';
import type { Lock } from '../../objects/locks/lock.ts';
import { CONTROLLER_MANAGER, SHIM_MANAGER } from '../../objects/names.ts';
import type { FreedBy } from './record.ts';

/** A lock can claim any duration. */
const LONGEST_LEASE_SECONDS = 3600;

export interface Term {
  claim: Claim;
  /** The last version that the old leader held. */
  held: Lock;
  /** When it ceased to be the old leader's, by a release or by a successor's write. */
  freed?: { at: number; by: FreedBy };
  taken?: { at: number; lock: Lock };
}

export interface LockChange {
  before: Lock | undefined;
  after: Lock | undefined;
  at: number;
}

/** A replacement can have its predecessor's holder string, and then only the stamps differ. */
export function changesHands({ before, after }: LockChange): boolean {
  const [from, to] = [before, after].map((lock) => (lock?.stamp?.type === 'pod' ? lock.stamp.writer : ''));
  return (before?.holder ?? '') !== (after?.holder ?? '') || (from !== to && !!from && !!to);
}

/** `podIsOver` says that the old leader's pod has finished, so that any renewal must be a namesake's. */
export function advance(term: Term, change: LockChange, podIsOver: boolean): Term {
  const { before, after, at } = change;
  if (!after?.holder) return { ...term, freed: term.freed ?? { at, by: releaserOf(after) } };
  if (changesHands(change) || (podIsOver && after.renewedAt !== before?.renewedAt)) {
    const by = before?.offer === 'open' ? 'offer' : 'expiry';
    return { ...term, freed: term.freed ?? { at, by }, taken: { at, lock: after } };
  }
  return term.freed ? term : { ...term, held: after };
}

/** Some libraries release a lock by deleting it. */
function releaserOf(free: Lock | undefined): FreedBy {
  if (free?.writer === SHIM_MANAGER) return 'hook';
  return free?.writer === CONTROLLER_MANAGER ? 'controller' : 'app';
}

/**
 * Without us, nobody could have had the lock before it expired. So this counts from the successor's write to that
 * moment, and a replacement that was slow to start uses the saving up.
 */
export function savedMs({ held, freed, taken }: Term): number {
  if (!held.renewals || !taken || freed?.by === 'app' || freed?.by === 'expiry') return 0;
  return Math.max(0, held.renewals.seenAt + leaseMs(held) - taken.at);
}

export function leaseMs({ durationSeconds = 0 }: Lock): number {
  return Math.min(durationSeconds, LONGEST_LEASE_SECONDS) * 1000;
}
