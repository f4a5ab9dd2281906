/**
 * An expired lock is free. A candidate counts the lease duration from its own first look, so one that starts late waits
 * for a lock that ran out long ago. The controller has watched all along, and can be the standby's clock.
 *
 * Expiry alone is not enough. An app may stop renewing at SIGTERM and drain for longer than its lease, and only its
 * replacement's late start keeps the two apart. So the holder must also have ended, be gone, or be deleted on a lost node.
 */
import { type Claim, isOwned } from '../../holder/rules/claim.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import { expiresAt, renewalDueAt } from '../../model/locks/renewals.ts';
import { isMirror } from '../../model/pods.ts';
import { type Action, lookAgain, release } from './actions.ts';
import { findTermination, hasRestartedSince } from './evidence.ts';
import { decideExit, delayedWritesEndAt, wasStopped } from './exit.ts';
import type { Facts } from './facts.ts';
import { longestDrainMs } from './longer-grace.ts';

export function releaseExpired(facts: Facts): Action[] {
  const { enrolled, now } = facts;
  if (!enrolled) return [];
  return expiring(facts).flatMap((claim) => {
    const inMs = Math.max(expiresAt(claim.locks), endedAt(claim, enrolled, facts)) - now.monotonic;
    if (inMs === Infinity) return [];
    return [inMs > 0 ? lookAgain(inMs) : release(claim, 'expired')];
  });
}

/** The pod's locks that may be freed once they have expired. No timer runs for one until its renewal is overdue. */
export function expiring({ enrolled, claims, now }: Facts): Claim[] {
  if (!enrolled) return [];
  const isKept = enrolled.settings.onCrash === 'keep' && !wasStopped(enrolled.pod);
  return claims.filter(
    (claim) =>
      isOverdue(claim, now.monotonic) &&
      isOwned(claim) &&
      !claim.obstacle &&
      !isKept &&
      expiresAt(claim.locks) < Infinity &&
      decideExit(claim, enrolled, now)?.action !== 'release',
  );
}

export function isOverdue({ locks }: Pick<Claim, 'locks'>, now: number): boolean {
  return locks.every((lock) => renewalDueAt(lock, now) <= now);
}

/**
 * From when the holder can no longer be running. The kubelet may learn of a deletion late, so SIGTERM can have come at
 * any time up to the expiry. A mirror pod's deletion says nothing of its processes.
 */
function endedAt(claim: Claim, { pod, goneAt, runsChangedAt }: EnrolledPod, facts: Facts): number {
  const end = findTermination(claim);
  if (end?.type === 'found' || hasRestartedSince(claim)) {
    const finishedAt = end?.type === 'found' ? end.value.finishedAt : (claim.renewedAt ?? 0);
    return wasOutage(claim, facts)
      ? -Infinity
      : delayedWritesEndAt(claim, finishedAt, runsChangedAt, facts.now);
  }
  if (goneAt === undefined || isMirror(pod)) return Infinity;
  return Math.max(goneAt, expiresAt(claim.locks)) + longestDrainMs(pod);
}

/**
 * Whether this replica lost the API server too, after the last renewal. That explains a late report. Otherwise the node
 * was cut off, and its kernel may yet resend a write of the dead process.
 */
function wasOutage({ locks }: Claim, { silence }: Facts): boolean {
  return (
    silence !== undefined && (silence.inContactSince ?? Infinity) > (locks[0].renewals?.seenAt ?? Infinity)
  );
}
