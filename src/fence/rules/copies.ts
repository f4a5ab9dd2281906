/**
 * The backup of the Fence, in annotations of the install's Namespace. An API server that has just started may not find
 * the Fence's kind for 30 s, and skips the policy meanwhile. It always finds a Namespace, so a second policy reads
 * these copies. A copy is made just after the release, and until then such a server accepts the pod's writes.
 */
import { byteLength, FENCE_LIMIT_BYTES, heldLock } from './entries.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { BACKUP_PODS_ANNOTATION, BACKUP_PREFIX } from '../../model/names.ts';
import type { StringMap } from '../../model/kubernetes.ts';
import type { Fence, FenceEntry } from '../../model/records.ts';

/** Any other key might not be a valid annotation's, and would fail the patch for every pod. */
const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const POD_LINE = /^([\da-f-]+)=([a-z\d][a-z\d-]*)\/([a-z\d][a-z\d.-]*)$/gm;

/**
 * The merge patch of the Namespace's annotations, if one is needed. An entry is copied once the pod has lost a lock:
 * until then it has no successor, and a shim's proof should come from the Fence itself.
 */
export function backupPatch(
  fence: Pick<Fence, 'pods'>,
  annotations: StringMap,
  leaseAt: (key: string) => Lock | undefined,
): Record<string, string | null> | undefined {
  const isLost = (held: string): boolean => {
    const lease = leaseAt(held.split('=')[0] ?? '');
    return !lease || heldLock(lease) !== held;
  };
  const copies = Object.entries(fence.pods ?? {})
    // A shim takes the backup's refusal for proof, so an entry is not copied before every API server refuses the pod.
    .filter(([, { proven }]) => proven !== false)
    // A copy stays whatever the Leases say, since one replica's cache of them may lag behind the other's.
    .filter(
      ([uid, { locks }]) => UID.test(uid) && (BACKUP_PREFIX + uid in annotations || locks?.some(isLost)),
    )
    .map(([uid, entry]) => copyOf(uid, entry));
  const kept = thatFit(copies);
  const wanted = new Map(kept.map(({ key, locks }) => [key, locks]));
  // The names have an annotation of their own, because the first release of the controller would erase them from a copy.
  const pods = kept.map(({ pod }) => pod).sort();
  if (pods.length > 0) wanted.set(BACKUP_PODS_ANNOTATION, pods.join('\n'));

  const changes = [
    ...Object.keys(annotations)
      .filter((key) => (key.startsWith(BACKUP_PREFIX) || key === BACKUP_PODS_ANNOTATION) && !wanted.has(key))
      .map((key) => [key, null] as const),
    ...[...wanted].filter(([key, value]) => annotations[key] !== value),
  ];
  return changes.length > 0 ? Object.fromEntries<string | null>(changes) : undefined;
}

/**
 * The entries that a backup stands for. A copy whose pod neither the backup nor `podOf` can name is left out, since its
 * entry could never be lifted.
 */
export function entriesInBackup(
  annotations: StringMap,
  podOf: (uid: string) => Pick<FenceEntry, 'namespace' | 'name'> | undefined,
): Record<string, FenceEntry> {
  const lines = [...(annotations[BACKUP_PODS_ANNOTATION] ?? '').matchAll(POD_LINE)];
  const named = new Map(lines.map(([, uid, namespace = '', name = '']) => [uid, { namespace, name }]));
  const entries = Object.entries(annotations).flatMap(([key, text]): [string, FenceEntry][] => {
    const uid = key.slice(BACKUP_PREFIX.length);
    const pod = key.startsWith(BACKUP_PREFIX) && UID.test(uid) && (podOf(uid) ?? named.get(uid));
    if (!pod) return [];
    return [[uid, { namespace: pod.namespace, name: pod.name, locks: text.split('\n').filter(Boolean) }]];
  });
  return Object.fromEntries(entries);
}

interface Copy {
  key: string;
  locks: string;
  /** Its line among the names: `uid=namespace/name`. */
  pod: string;
}

function copyOf(uid: string, { namespace, name, locks = [] }: FenceEntry): Copy {
  return {
    key: BACKUP_PREFIX + uid,
    locks: locks.filter((lock) => !lock.includes('\n')).join('\n'),
    pod: `${uid}=${namespace}/${name}`,
  };
}

/** The copies can exceed the limit only if somebody else filled the Fence. The smallest are kept first. */
function thatFit(copies: Copy[]): Copy[] {
  let total = 0;
  return copies
    .map((copy) => ({ copy, bytes: byteLength(`${copy.key}${copy.locks}${copy.pod}\n`) }))
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => (total += bytes) <= FENCE_LIMIT_BYTES)
    .map(({ copy }) => copy);
}
