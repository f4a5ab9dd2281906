/**
 * A bid: a successor's try to acquire a Lease that it has read as offered. The gate refuses it unless the webhook
 * signs it off, which the webhook may do only once the old leader is fenced or dead, or its lock has expired.
 */
import { type LeaseWrite, stamped } from '../../holder/rules/stamping.ts';
import { editMetadata } from '../../objects/locks/edit.ts';
import type { Lock } from '../../objects/locks/lock.ts';
import { offeredBy, soleWriter } from '../../objects/locks/stamp.ts';
import { OFFERED_LABEL, SIGNED_OFF_ANNOTATION } from '../../objects/names.ts';
import type { Lease } from '../../objects/kubernetes.ts';

export type Bid = LeaseWrite & { old: Lease };

/**
 * Admission runs before the resourceVersion is compared, so it also sees stale writes of every other sort, such as a
 * withdrawal or an earlier leader's renewal. Those must meet their 409. The chart's match condition is the same.
 */
export function isBid(write: LeaseWrite): write is Bid {
  const { old, lease, writer } = write;
  if (!old || old.spec?.holderIdentity || !lease.spec?.holderIdentity) return false;
  const labels = [old, lease].map(({ metadata }) => metadata.labels?.[OFFERED_LABEL]);
  const isStale = lease.metadata.resourceVersion !== old.metadata.resourceVersion;
  const readOffer = isStale ? labels[1] !== undefined : offeredBy(old) !== undefined;
  return readOffer && !labels.includes(writer) && lease.spec.acquireTime !== old.spec?.acquireTime;
}

/**
 * How long the write may be held. The caller gives up at its timeout, which the API server rounds up to seconds. And
 * the write lands with the renewTime that it came with, which must not look expired to a third candidate.
 */
export function holdBudgetMs({ lease }: Bid, timeoutMs: number): number {
  return Math.min(Math.max(timeoutMs - 1200, 500), ((lease.spec?.leaseDurationSeconds ?? 0) * 2000) / 3);
}

/**
 * Whether this version of the Lease has stood for a whole duration on our own clock. Without an offer the bidder would
 * take it now, so a leader that is lost while it drains must not keep the gate shut for another 30 s.
 */
export function hasExpired({ renewals, durationSeconds = Infinity }: Lock, now: number): boolean {
  return now - (renewals?.seenAt ?? now) >= durationSeconds * 1000;
}

/**
 * The write that makes the bidder the holder. It is rebased onto `old`, since a renewal or a release while it was
 * held would otherwise cost the bidder a 409 and a whole poll. The sign-off names that version, and opens no other.
 */
export function signOff({ old, lease, writer }: Bid): Lease {
  const { resourceVersion } = old.metadata;
  const isStale = lease.metadata.resourceVersion !== resourceVersion;
  const rebased = isStale
    ? { ...lease, metadata: { ...old.metadata, managedFields: lease.metadata.managedFields } }
    : lease;
  const annotations = { [SIGNED_OFF_ANNOTATION]: resourceVersion };
  return editMetadata(stamped(rebased, soleWriter(writer)), { annotations });
}
