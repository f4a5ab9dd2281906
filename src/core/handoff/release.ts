/** The write that frees a lock. The shim has its twin for Leases. */
import type { Clear } from '../enrolment/settings.ts';
import { clearFor, type Lock } from '../locks/lock.ts';
import { LEADER_ANNOTATION } from '../locks/read.ts';
import { LEAVING_ANNOTATION } from '../names.ts';

/** How far a standby's clock may lag and still see a released Lease as expired. */
const CLOCK_SKEW_MS = 3_600_000;

/** A merge patch that fails unless the lock is still as it was read. */
export function releasePatch(lock: Lock, override: Clear | undefined, now: number): object {
  const { resourceVersion } = lock;
  const remove = clearFor(lock, override) === 'remove';
  if (lock.kind === 'ConfigMap') {
    // Libraries spell the record's other keys differently, so those pass through untouched.
    const record = JSON.stringify({ ...lock.record, holderIdentity: remove ? undefined : '' });
    return { metadata: { resourceVersion, annotations: { [LEADER_ANNOTATION]: record } } };
  }
  // Some libraries look only at the times. The API refuses a duration of 0, and wants six fractional digits.
  const expired = Math.min(lock.renewedAt ?? now, now) - (lock.durationSeconds ?? 0) * 1000 - CLOCK_SKEW_MS;
  return {
    ...unmarkPatch(lock),
    spec: {
      holderIdentity: remove ? null : '',
      leaseDurationSeconds: 1,
      renewTime: new Date(expired).toISOString().replace('Z', '000Z'),
    },
  };
}

export function unmarkPatch({ resourceVersion }: Lock): object {
  return { metadata: { resourceVersion, annotations: { [LEAVING_ANNOTATION]: null } } };
}
