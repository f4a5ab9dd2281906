/**
 * Decides the stamp (model/locks/stamp.ts) for a write of a Lease. A write that reaches the webhook cannot choose its
 * own stamp, and is never refused here. A write that the webhook misses leaves the stamp as the writer sent it.
 */
import { editMetadata, WITHOUT_OFFER } from '../../model/locks/edit.ts';
import { API_SERVER_LABEL } from '../../model/locks/read.ts';
import {
  currentStamp,
  formatStamp,
  isWatched,
  offeredBy,
  soleWriter,
  type Stamp,
} from '../../model/locks/stamp.ts';
import { STAMP_ANNOTATION, WATCHED_LABEL } from '../../model/names.ts';
import type { Lease } from '../../model/kubernetes.ts';
import { keepOffered } from '../../model/locks/offer.ts';
import { parseTime } from '../../model/time.ts';

/** Some libraries cut their times to whole seconds, and then seem to take a lock just before it has expired. */
const TOLERANCE_MS = 1000;

export interface LeaseWrite {
  /** Absent when the Lease is created. */
  old?: Lease;
  lease: Lease;
  /** The caller's pod UID, or NOT_A_POD. */
  writer: string;
}

/** Whether the kubelet has reported the end of the pod with that UID. */
type HasEnded = (podUid: string) => boolean;

export function stampWrite(write: LeaseWrite, hasEnded: HasEnded): Lease {
  const { old, lease, writer } = write;
  const holder = lease.spec?.holderIdentity;
  if (!holder || lease.spec?.renewTime === old?.spec?.renewTime) return withOldStamp(write);
  if (old && offeredBy(old) === writer && currentStamp(old)?.holder === holder)
    return keepOffered(old, lease);
  return stamped(lease, nextStamp(write, hasEnded));
}

/** A write that neither acquires nor renews keeps the old stamp. Adding or removing the label drops it. */
function withOldStamp({ old, lease }: LeaseWrite): Lease {
  const kept = old && isSeen(old) && isSeen(lease) ? old.metadata.annotations?.[STAMP_ANNOTATION] : null;
  return editMetadata(lease, { annotations: { [STAMP_ANNOTATION]: kept ?? null } });
}

/** Whether the webhook's selector matches. While it does not, a writer can put any stamp on the Lease. */
function isSeen(lease: Lease): boolean {
  return isWatched(lease) && lease.metadata.labels?.[API_SERVER_LABEL] === undefined;
}

/** It restores the label too, which an elector that builds its Lease afresh for each write would drop. */
export function stamped(lease: Lease, stamp: Stamp): Lease {
  return editMetadata(editMetadata(lease, WITHOUT_OFFER), {
    labels: { [WATCHED_LABEL]: 'true' },
    annotations: { [STAMP_ANNOTATION]: formatStamp(stamp, lease) },
  });
}

/**
 * Two writers that both act as the holder share a name, or overwrite one heartbeat. The stamp is then `shared` until
 * the other has been silent for a lease duration, after which an elector no longer leads.
 */
function nextStamp(write: LeaseWrite, hasEnded: HasEnded): Stamp {
  const { old, lease, writer } = write;
  const since = lastWriteOfAnother(write, hasEnded);
  const silentMs = (parseTime(lease.spec?.renewTime) ?? Infinity) - (since ?? -Infinity);
  const durationMs = (old?.spec?.leaseDurationSeconds ?? 0) * 1000;
  return since !== undefined && silentMs < durationMs - TOLERANCE_MS
    ? { type: 'shared', writer, since }
    : soleWriter(writer);
}

function lastWriteOfAnother({ old, lease, writer }: LeaseWrite, hasEnded: HasEnded): number | undefined {
  if (!old?.spec?.holderIdentity) return undefined;
  const renewedAt = parseTime(old.spec.renewTime);
  const stamp = currentStamp(old)?.stamp;
  if (stamp?.type === 'pod' && hasEnded(stamp.writer)) return undefined;
  if (old.spec.holderIdentity !== lease.spec?.holderIdentity) return renewedAt;
  if (stamp && stamp.writer !== writer) return renewedAt;
  return stamp?.type === 'shared' ? stamp.since : undefined;
}
