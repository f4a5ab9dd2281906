/** The write that frees a lock. The shim makes the same write for Leases. */
import type { Clear } from '../enrolment/settings.ts';
import { WITHOUT_MARK, WITHOUT_OFFER } from './edit.ts';
import { clearFor, type Lock } from './lock.ts';
import { LEADER_ANNOTATION } from './read.ts';
import { DECLINED_ANNOTATION } from '../names.ts';
import { formatMicroTime } from '../time.ts';

/** How far a standby's clock may lag and still see a released Lease as expired. */
const CLOCK_SKEW_MS = 3_600_000;

/** A merge patch that fails unless the lock is still as it was read. */
export function releasePatch(lock: Lock, override: Clear | undefined, now: number): object {
  const { resourceVersion } = lock;
  const remove = clearFor(lock, override) === 'remove';
  if (lock.kind !== 'Lease') {
    // Libraries spell the record's other keys differently, so those pass through untouched.
    const record = JSON.stringify({ ...lock.record, holderIdentity: remove ? undefined : '' });
    return { metadata: { resourceVersion, annotations: { [LEADER_ANNOTATION]: record } } };
  }
  // Some libraries look only at the times. The API refuses a duration of 0.
  const expired = Math.min(lock.renewedAt ?? now, now) - (lock.durationSeconds ?? 0) * 1000 - CLOCK_SKEW_MS;
  const renewTime = formatMicroTime(expired);
  return {
    metadata: {
      resourceVersion,
      labels: WITHOUT_OFFER.labels,
      annotations: { ...WITHOUT_MARK, ...WITHOUT_OFFER.annotations },
    },
    spec: { holderIdentity: remove ? null : '', leaseDurationSeconds: 1, renewTime },
  };
}

export function unmarkPatch({ resourceVersion }: Lock): object {
  return { metadata: { resourceVersion, annotations: WITHOUT_MARK } };
}

/** Tells the shim to stop waiting for an answer to its mark. */
export function declinePatch({ resourceVersion, mark }: Lock): object {
  return { metadata: { resourceVersion, annotations: { [DECLINED_ANNOTATION]: mark } } };
}
