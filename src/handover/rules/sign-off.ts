/**
 * A bid: a successor's try to acquire a Lease that it has read as offered. The gate refuses it unless the webhook
 * signs it off, which the webhook may do only once the old leader is fenced or dead, or its lock has expired.
 */
import { type LeaseWrite, stamped } from '../../holder/rules/stamping.ts';
import { editMetadata } from '../../model/locks/edit.ts';
import { offeredBy, soleWriter } from '../../model/locks/stamp.ts';
import { HELD_ANNOTATION, OFFERED_LABEL, SIGNED_OFF_ANNOTATION } from '../../model/names.ts';
import type { Lease } from '../../model/kubernetes.ts';
import { rebased } from '../../model/locks/offer.ts';
import { LATEST_ANSWER_MS } from '../../model/timings.ts';

export type Bid = LeaseWrite & { old: Lease };

/**
 * Admission runs before the resourceVersion is compared, so it also sees stale writes that are no bids, such as an
 * earlier leader's renewal. Those must be left to fail with a 409. The chart's match condition makes the same test.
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
 * The write that makes the bidder the holder. It is rebased onto `old`, or a renewal while it was held would cost the
 * bidder a 409 and a whole retry period. The sign-off names that resourceVersion, and the gate accepts it for no other.
 */
export function signOff({ old, lease, writer }: Bid): Lease {
  const { resourceVersion } = old.metadata;
  const isStale = lease.metadata.resourceVersion !== resourceVersion;
  const annotations = { [SIGNED_OFF_ANNOTATION]: resourceVersion, [HELD_ANNOTATION]: null };
  const write = withTimeForTheAnswer(isStale ? rebased(lease, old) : lease);
  return editMetadata(stamped(write, soleWriter(writer)), { annotations });
}

/**
 * The bidder's node may have been cut off while its bid was held. It leads from whenever the answer reaches it, so the
 * lock must not expire before that. Its first renewal puts its own duration back.
 */
function withTimeForTheAnswer(lease: Lease): Lease {
  const seconds = lease.spec?.leaseDurationSeconds;
  if (seconds === undefined) return lease;
  return { ...lease, spec: { ...lease.spec, leaseDurationSeconds: seconds + LATEST_ANSWER_MS / 1000 } };
}
