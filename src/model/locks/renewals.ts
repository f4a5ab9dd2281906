/** How often a lock's holder renews, learnt from the versions of the lock that the controller has seen. */
import type { Election, Lock } from './lock.ts';

export interface Renewals {
  /** When the last renewal was first seen, on the controller's monotonic clock. It was made no later than that. */
  seenAt: number;
  /** The shortest time between two writes of this term. */
  shortestMs?: number;
  /** The time between the last two renewals. The first follows the acquisition at once, and does not count. */
  lastMs?: number;
  /**
   * That time, unless it is under half the one before. A restarted container that resumes its own lock renews early,
   * and then again at once. With so short a period, a leader that works would seem overdue.
   */
  periodMs?: number;
}

/** Adds to `lock` the renewal intervals that it and its previous version show. */
export function withRenewals(lock: Lock, previous: Lock | undefined, now: number): Lock {
  const last = previous && isSameTerm(lock, previous) ? previous : undefined;
  const known = last?.renewedAt === lock.renewedAt ? last?.renewals : undefined;
  return { ...lock, renewals: known ?? { seenAt: now, ...intervals(lock, last) } };
}

function intervals({ acquiredAt, renewedAt = NaN }: Lock, last: Lock | undefined): Omit<Renewals, 'seenAt'> {
  const from = last?.renewedAt ?? acquiredAt;
  const elapsed = renewedAt - (from ?? NaN);
  // An acquisition may read the clock twice, so a difference of 1 ms is no interval.
  if (!(elapsed > 1)) return {};
  const shortestMs = Math.min(elapsed, last?.renewals?.shortestMs ?? Infinity);
  const lastMs = from === acquiredAt ? undefined : elapsed;
  const isEarly = elapsed < (last?.renewals?.lastMs ?? 0) / 2;
  return { shortestMs, lastMs, periodMs: isEarly ? undefined : lastMs };
}

/** Whether nothing changed that bears on whose lock it is, or on how it would be freed. */
export function isMereRenewal(a: Lock, b: Lock): boolean {
  const fields = ['writer', 'applied', 'durationSeconds', 'protection', 'offer', 'mark', 'declined'] as const;
  const isSameStamp = a.stamp?.type === b.stamp?.type && a.stamp?.writer === b.stamp?.writer;
  return isSameTerm(a, b) && isSameStamp && fields.every((field) => a[field] === b[field]);
}

function isSameTerm(a: Lock, b: Lock): boolean {
  return a.uid === b.uid && a.holder === b.holder && a.acquiredAt === b.acquiredAt;
}

/** By when a live holder that renews at this interval has renewed again, with a margin for a slow call. */
export function overdueAt({ seenAt }: Renewals, intervalMs: number): number {
  return seenAt + intervalMs * 1.2 + 1000;
}

/** By when a leader that still works has renewed. Until two renewals have shown its retry period, half the lease stands in. */
export function renewalDueAt({ renewals, durationSeconds = 0 }: Lock, now: number): number {
  return overdueAt(renewals ?? { seenAt: now }, renewals?.periodMs ?? durationSeconds * 500);
}

/**
 * When these halves of a lock will have gone unrenewed for their whole duration. A standby that had watched all along
 * could take it then. One second is the duration of a released lock, and promises nothing.
 */
export function expiresAt(halves: Lock[]): number {
  const times = halves.map(({ renewals, renewedAt, durationSeconds = 0 }) =>
    renewals && renewedAt !== undefined && durationSeconds > 1
      ? renewals.seenAt + durationSeconds * 1000
      : Infinity,
  );
  return Math.max(...times);
}

/** Whether every half is free or has expired. */
export function isVacant(election: Election, now: number): boolean {
  return election.every((lock) => lock.holder === '' || expiresAt([lock]) <= now);
}
