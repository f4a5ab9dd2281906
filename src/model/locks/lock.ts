import type { Clear } from '../enrolment/settings.ts';
import type { Renewals } from './renewals.ts';
import type { Stamp } from './stamp.ts';

export const LOCK_KINDS = ['Lease', 'ConfigMap', 'Endpoints'] as const;
export type LockKind = (typeof LOCK_KINDS)[number];

/** The kinds that keep their record in an annotation, and the setting that lists where each may be read. */
export const ANNOTATED_KINDS = { ConfigMap: 'configMapLocks', Endpoints: 'endpointsLocks' } as const;
export type AnnotatedKind = keyof typeof ANNOTATED_KINDS;

export function visibleKinds(
  install: Record<(typeof ANNOTATED_KINDS)[AnnotatedKind], string[]>,
  namespace: string,
): LockKind[] {
  return LOCK_KINDS.filter((kind) => kind === 'Lease' || install[ANNOTATED_KINDS[kind]].includes(namespace));
}

/** The kinds that are neither watched nor written. One such object can still be read by its name. */
export function unlistedKinds(visible: LockKind[]): AnnotatedKind[] {
  return LOCK_KINDS.filter((kind) => kind !== 'Lease').filter((kind) => !visible.includes(kind));
}

export interface LockId {
  kind: LockKind;
  namespace: string;
  name: string;
}

/** A Lease, or a ConfigMap or Endpoints with a leader annotation, in one shape. Times are epoch milliseconds. */
export interface Lock extends LockId {
  uid: string;
  resourceVersion: string;
  /** Empty when the lock is free. An offered Lease looks free, but still has its holder here. */
  holder: string;
  acquiredAt?: number;
  renewedAt?: number;
  durationSeconds?: number;
  /** The field manager of the last renewal or release. */
  writer?: string;
  /** Whether the holder was set by server-side apply, as the Rust libraries do. */
  applied?: boolean;
  /** The shim's annotation, unparsed, and the controller's refusal of it. */
  mark?: string;
  declined?: string;
  watched?: boolean;
  /** Absent if the stamp is from an earlier holder or acquisition. */
  stamp?: Stamp;
  /** Whether an earlier pod is known to have held it under this holder string. */
  reused?: boolean;
  /** `leftover` is the label of an offer that has ended. */
  offer?: 'open' | 'leftover';
  /** Up to when the gate guards the offer, on the holder's clock. */
  until?: number;
  /** Each as `kind/name`. */
  owners?: string[];
  renewals?: Renewals;
  /** Why the lock must never be written, if so. */
  protection?: string;
  /** An annotation's whole record, which a release passes through. */
  record?: Record<string, unknown>;
}

/** One election: a single lock, or the two of one name that make a multilock. */
export type Election = Lock[];

/** The same for both halves of a multilock. */
export function lockKey({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

export function parseLockKey(key: string): { namespace: string; name: string } {
  const [namespace = '', name = ''] = key.split('/');
  return { namespace, name };
}

/** As the `locks` annotation spells it. */
export function formatLock(lock: LockId): string {
  return `${lock.kind === 'Lease' ? '' : `${lock.kind.toLowerCase()}:`}${lockKey(lock)}`;
}

// The official Java client sees a lock as free only if the holder field is absent, but that stalls .NET for good.
const NEED_REMOVAL = ['Kubernetes Java Client', 'OpenAPI-Generator'];

export function clearFor(lock: Lock, override: Clear | undefined): Clear {
  return override ?? (NEED_REMOVAL.includes(lock.writer ?? '') ? 'remove' : 'blank');
}

/** Versions of one resource are ordered as integers. */
export function isNewer(a: { resourceVersion: string }, b: { resourceVersion: string }): boolean {
  return BigInt(a.resourceVersion) > BigInt(b.resourceVersion);
}
