/**
 * Follows one lock from its old leader to the next, and says for how long nobody led. Times are the controller's own
 * observations, since other clocks may differ from its own. Only what it was not there to see is dated by what was written.
 */
import { changesHands, leaseMs, releaserOf } from './locks.ts';
import type { FreedBy } from './record.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { expiresAt, overdueAt } from '../../model/locks/renewals.ts';
import { type Instant, toMonotonic } from '../../model/time.ts';

/** When a change was seen. */
export interface Sighting extends Instant {
  /** What was seen before this time may have happened long before, as while a watch was broken. */
  liveFrom: number;
}

export interface Term {
  claim: Claim;
  /** The last version that the old leader held. */
  held: Lock;
  /** When it ceased to be the old leader's, by a release or by a successor's write. */
  freed?: Sighting & { by: FreedBy };
  taken?: { at: number; lock: Lock };
}

export interface LockChange {
  before: Lock | undefined;
  after: Lock | undefined;
  seen: Sighting;
}

/** `holderIsOver` says that the old leader has ended, so a renewal must come from another with the same holder string. */
export function advance(term: Term, { before, after, seen }: LockChange, holderIsOver: boolean): Term {
  if (!after?.holder) return { ...term, freed: term.freed ?? { ...seen, by: releaserOf(after) } };
  const resumed = (holderIsOver || skipsALease(before, after)) && after.renewedAt !== before?.renewedAt;
  if (!changesHands(before, after) && !resumed) return term.freed ? term : { ...term, held: after };
  const by = before?.offer === 'open' ? 'offer' : 'expiry';
  const written = after.acquiredAt === term.held.acquiredAt ? after.renewedAt : after.acquiredAt;
  const taken = { at: dated(seen.monotonic, written, seen), lock: after };
  return { ...term, freed: term.freed ?? { ...seen, by }, taken };
}

/** Whether the lock may have expired between two versions. A watch that skipped some looks the same. */
export function skipsALease(before: Lock | undefined, after: Lock | undefined): boolean {
  const elapsed = (after?.renewedAt ?? NaN) - (before?.renewedAt ?? NaN);
  return before?.durationSeconds !== undefined && elapsed >= leaseMs(before);
}

function dated(seenAt: number, written: number | undefined, sighting: Sighting): number {
  if (seenAt >= sighting.liveFrom || written === undefined) return seenAt;
  return Math.min(seenAt, toMonotonic(written, sighting));
}

/** What was seen of the old leader's pod. */
export interface Signs {
  fencedAt?: number;
  exit?: { seenAt: number; finishedAt: number };
  crashed: boolean;
}

/**
 * When the gap begins: at the fence, the exit or the release, whichever came first. If the leader had fallen silent by
 * then, or the news is old, it begins at the last renewal. It is measured nowhere else.
 */
export function stoppedAt(term: Term, { fencedAt, exit, crashed }: Signs): number {
  const { held, freed } = term;
  const first = Math.min(...[fencedAt, exit?.seenAt, freed?.monotonic].map((time) => time ?? Infinity));
  const onlyTaken = freed?.by === 'expiry' && first === freed.monotonic;
  const isNews = first >= (freed?.liveFrom ?? -Infinity);
  if (!onlyTaken && isNews && first < silentAt(held, crashed)) return first;
  return Math.min(first, lastSignOfLife(term, exit) ?? first - (onlyTaken ? leaseMs(held) : 0));
}

/** A leader that exits because it cannot renew has done no work since it last did. */
function silentAt(held: Lock, crashed: boolean): number {
  const { renewals } = held;
  const overdue = crashed && renewals?.periodMs ? overdueAt(renewals, 2 * renewals.periodMs) : Infinity;
  return Math.min(expiresAt([held]), overdue);
}

function lastSignOfLife({ held, freed }: Term, exit: Signs['exit']): number | undefined {
  const { renewals, renewedAt } = held;
  if (!renewals || renewedAt === undefined) return undefined;
  if (!freed) return renewals.seenAt;
  // A new list skips the last renewals. A leader that ran on beyond the expiry of the one that we know made more.
  const skipped = freed.monotonic < freed.liveFrom && exit && exit.finishedAt > renewedAt + leaseMs(held);
  return skipped ? toMonotonic(exit.finishedAt, freed) : dated(renewals.seenAt, renewedAt, freed);
}

/**
 * Without us, nobody could have had the lock before it expired. So this counts from the successor's write to that
 * moment, and a replacement that was slow to start uses the saving up.
 */
export function savedMs({ held, freed, taken }: Term): number {
  if (!held.renewals || !taken || freed?.by === 'app' || freed?.by === 'expiry') return 0;
  return Math.max(0, held.renewals.seenAt + leaseMs(held) - taken.at);
}
