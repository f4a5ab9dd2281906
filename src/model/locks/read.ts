import { dig, type Fields, isFields } from '../json.ts';
import { DECLINED_ANNOTATION, LEAVING_ANNOTATION, OFFERED_LABEL, UNTIL_ANNOTATION } from '../names.ts';
import type { Lease, Metadata, Namespaced } from '../kubernetes.ts';
import { parseTime } from '../time.ts';
import type { AnnotatedKind, Lock } from './lock.ts';
import { currentStamp, isWatched, offeredBy } from './stamp.ts';

export const LEADER_ANNOTATION = 'control-plane.alpha.kubernetes.io/leader';
export const NODE_LEASE_NAMESPACE = 'kube-node-lease';
export const API_SERVER_LABEL = 'apiserver.kubernetes.io/identity';

const MAX_TEXT = 512;
const MAX_OWNERS = 4;

export function readLease(lease: Lease): Lock {
  const { namespace, name, uid, resourceVersion, annotations, ownerReferences } = lease.metadata;
  return {
    kind: 'Lease',
    namespace,
    name,
    uid,
    resourceVersion,
    ...readHolder(lease),
    acquiredAt: parseTime(lease.spec?.acquireTime),
    renewedAt: parseTime(lease.spec?.renewTime),
    durationSeconds: lease.spec?.leaseDurationSeconds,
    writer: managerOf(lease, ['f:spec', 'f:renewTime'])?.manager,
    applied: managerOf(lease, ['f:spec', 'f:holderIdentity'])?.operation === 'Apply',
    mark: bounded(annotations?.[LEAVING_ANNOTATION]),
    declined: bounded(annotations?.[DECLINED_ANNOTATION]),
    watched: isWatched(lease),
    until: parseTime(annotations?.[UNTIL_ANNOTATION]),
    owners: ownerReferences?.slice(0, MAX_OWNERS).map(({ kind, name }) => `${kind}/${name}`),
    protection: protectionOf(lease),
  };
}

function readHolder(lease: Lease): Pick<Lock, 'holder' | 'stamp' | 'offer'> {
  const current = currentStamp(lease);
  const stamped = current && current.holder.length <= MAX_TEXT ? current : undefined;
  const leftover = lease.metadata.labels?.[OFFERED_LABEL] === undefined ? undefined : 'leftover';
  return {
    holder: stamped?.holder ?? bounded(lease.spec?.holderIdentity) ?? '',
    stamp: stamped?.stamp,
    offer: offeredBy(lease) === undefined ? leftover : 'open',
  };
}

/** Undefined for an object that is no lock. That includes leader-for-life ConfigMaps, which have no record. */
export function readAnnotated(kind: AnnotatedKind, object: Namespaced, now: number): Lock | undefined {
  const { namespace, name, uid, resourceVersion, annotations } = object.metadata;
  const record = parseRecord(annotations?.[LEADER_ANNOTATION]);
  if (!record) return undefined;
  return {
    kind,
    namespace,
    name,
    uid,
    resourceVersion,
    holder: typeof record.holderIdentity === 'string' ? record.holderIdentity : '',
    acquiredAt: parseRecordTime(record.acquireTime, record.renewTime, now),
    renewedAt: parseRecordTime(record.renewTime, record.renewTime, now),
    durationSeconds: parseDuration(record.leaseDurationSeconds),
    writer: managerOf(object, ['f:metadata', 'f:annotations', `f:${LEADER_ANNOTATION}`])?.manager,
    record,
  };
}

/** Replaces a very long text, since every Lease is cached. No holder string that names a pod is this long. */
function bounded(text: string | undefined): string | undefined {
  return text !== undefined && text.length > MAX_TEXT ? `(${text.length} characters)` : text;
}

function protectionOf({ metadata, spec }: Lease): string | undefined {
  if (metadata.namespace === NODE_LEASE_NAMESPACE) return 'a node heartbeat';
  if (metadata.labels?.[API_SERVER_LABEL] !== undefined) return "an API server's identity";
  if (spec?.strategy) return 'a coordinated election';
  // medik8s can be told to use another namespace, but its Leases always belong to the Node.
  const ownedByNode = metadata.ownerReferences?.some((owner) => owner.kind === 'Node');
  if (metadata.name.startsWith('node-') && (ownedByNode || metadata.namespace === 'medik8s-leases')) {
    return 'a medik8s node Lease';
  }
  // Every election library says when it acquired. A heartbeat only writes who was alive last.
  return spec?.holderIdentity && !spec.acquireTime ? 'a heartbeat: it has no acquireTime' : undefined;
}

type Manager = NonNullable<Metadata['managedFields']>[number];

function managerOf({ metadata }: Namespaced, path: string[]): Manager | undefined {
  return metadata.managedFields?.find((entry) => dig(entry.fieldsV1, path) !== undefined);
}

function parseRecord(text: string | undefined): Fields | undefined {
  if (text === undefined) return undefined;
  try {
    const record: unknown = JSON.parse(text);
    return isFields(record) ? record : undefined;
  } catch {
    return undefined;
  }
}

/** Some libraries write it as text. `Number` would throw on some objects. */
function parseDuration(value: unknown): number | undefined {
  return typeof value === 'number' || typeof value === 'string' ? Number(value) || undefined : undefined;
}

// Time zones are at least 15 minutes apart, so a time this close to ours is in UTC.
const HALF_A_ZONE_MS = 7 * 60_000;

/**
 * The Python client writes local time with no zone. Read as UTC in error, a live run's renewal could fall
 * within a dead run's life. So such times count only while the last renewal agrees with our clock.
 */
function parseRecordTime(time: unknown, renewTime: unknown, now: number): number | undefined {
  const asUtc = (text: unknown): number | undefined =>
    typeof text === 'string' ? parseTime(`${text}Z`) : undefined;
  const inUtc = Math.abs((asUtc(renewTime) ?? Infinity) - now) < HALF_A_ZONE_MS;
  return parseTime(time) ?? (inUtc ? asUtc(time) : undefined);
}
