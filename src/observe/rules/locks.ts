/** What a change of a lock means. */
import type { FreedBy } from './record.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { CONTROLLER_MANAGER, SHIM_MANAGER } from '../../model/names.ts';
import type { Reason } from '../../model/reasons/index.ts';
import type { LeaderWait } from '../../model/records.ts';
import { parseTime } from '../../model/time.ts';

/** Whoever writes a lock can give it any duration, and what is kept for that long must be bounded. */
const LONGEST_LEASE_SECONDS = 3600;

/** A replacement can have its predecessor's holder string, and then only the stamps differ. */
export function changesHands(before: Lock | undefined, after: Lock | undefined): boolean {
  const [from, to] = [before, after].map((lock) => (lock?.stamp?.type === 'pod' ? lock.stamp.writer : ''));
  return (before?.holder ?? '') !== (after?.holder ?? '') || (from !== to && !!from && !!to);
}

/** Some libraries release a lock by deleting it. */
export function releaserOf(free: Lock | undefined): FreedBy {
  if (free?.writer === SHIM_MANAGER) return 'hook';
  return free?.writer === CONTROLLER_MANAGER ? 'controller' : 'app';
}

export function leaseMs({ durationSeconds = 0 }: Lock): number {
  return Math.min(durationSeconds, LONGEST_LEASE_SECONDS) * 1000;
}

/** The likely reason for a withdrawal that somebody else has made. */
export function whyWithdrawn(leader: LeaderWait | undefined, gateInPlace: boolean, now: number): Reason {
  if (leader?.waitReason) return leader.waitReason as Reason;
  if ((parseTime(leader?.waitUntil) ?? Infinity) <= now) return 'wait-over';
  return gateInPlace ? 'offer-ended' : 'gate-missing';
}
