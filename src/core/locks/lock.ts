import type { Clear } from '../enrolment/settings.ts';

export type LockKind = 'Lease' | 'ConfigMap';

export interface LockId {
  kind: LockKind;
  namespace: string;
  name: string;
}

/** A Lease, or a ConfigMap with a leader annotation, in one shape. Times are epoch milliseconds. */
export interface Lock extends LockId {
  uid: string;
  resourceVersion: string;
  /** Empty when the lock is free. */
  holder: string;
  acquiredAt?: number;
  renewedAt?: number;
  durationSeconds?: number;
  /** The field manager of the last renewal or release. */
  writer?: string;
  /** The shim's annotation, unparsed. */
  mark?: string;
  /** Why the lock must never be written, if so. */
  protection?: string;
  /** A ConfigMap's whole record, which a release passes through. */
  record?: Record<string, unknown>;
}

/** The same for both halves of a multilock. */
export function lockKey({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** As the `locks` annotation spells it. */
export function formatLock(lock: LockId): string {
  return `${lock.kind === 'ConfigMap' ? 'configmap:' : ''}${lockKey(lock)}`;
}

// The official Java client counts a lock as free only without a holder field, which stalls .NET for good.
const NEED_REMOVAL = ['Kubernetes Java Client', 'OpenAPI-Generator'];

export function clearFor(lock: Lock, override: Clear | undefined): Clear {
  return override ?? (NEED_REMOVAL.includes(lock.writer ?? '') ? 'remove' : 'blank');
}
