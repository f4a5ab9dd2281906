/**
 * A multilock is a Lease and a ConfigMap or Endpoints of the same name. If only its Lease is freed, the halves differ:
 * the app then skips its own release, and its standbys start their wait again.
 */
import { ANNOTATED_KINDS, type AnnotatedKind, type Lock } from '../../model/locks/lock.ts';
import type { Finding } from '../../model/reasons/index.ts';

/** The annotation's times are cut to whole seconds. */
const CUT_MS = 1000;

/**
 * Whether the Lease's elector also holds `other`, or may. An app that has moved on to the Lease alone leaves its old
 * record behind for good, and that is no half.
 */
export function isOtherHalf(other: Lock, lease: Lock): boolean {
  const { acquiredAt = -Infinity, renewedAt = -Infinity, durationSeconds = Infinity } = lease;
  const inUseSince = Math.max(acquiredAt, renewedAt - durationSeconds * 1000);
  return other.holder !== '' && (other.renewedAt ?? Infinity) + CUT_MS > inUseSince;
}

/** It names the setting that lets both halves be freed. */
export function unlistedHalf(kind: AnnotatedKind, namespace: string): Finding {
  return { reason: 'half-unreadable', detail: `add ${namespace} to ${ANNOTATED_KINDS[kind]}` };
}
