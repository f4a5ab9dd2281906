/**
 * The backup of the Fence, in annotations of the install's Namespace. An API server that has just started may not find
 * the Fence's kind for 30 s, and skips the policy meanwhile. It always finds a Namespace, so a second policy reads
 * these copies. A copy is made just after the release, and until then such a server accepts the pod's writes.
 *
 * A copy has a line for each lock, after one with the pod's `namespace/name`. That has no `=`, so the policy takes it for
 * no lock. Earlier releases stored copies without it, and the names in one annotation, which goes with the last copy.
 */
import { byteLength, FENCE_LIMIT_BYTES, heldLock } from './entries.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { BACKUP_PODS_ANNOTATION, BACKUP_PREFIX } from '../../model/names.ts';
import type { StringMap } from '../../model/kubernetes.ts';
import type { Fence, FenceEntry } from '../../model/records.ts';

/** Any other key might not be a valid annotation's, and would fail the patch for every pod. */
const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const POD_LINE = /^([a-z\d][a-z\d-]*)\/([a-z\d][a-z\d.-]*)$/;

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
    .map(([uid, entry]): Copy => [BACKUP_PREFIX + uid, copyOf(entry)]);
  const wanted = new Map(thatFit(copies));
  const isSpare = (key: string): boolean =>
    key === BACKUP_PODS_ANNOTATION ? wanted.size === 0 : key.startsWith(BACKUP_PREFIX) && !wanted.has(key);
  const isStored = ([key, text]: Copy): boolean =>
    key in annotations && locksIn(annotations[key]).join('\n') === locksIn(text).join('\n');

  const changes = [
    ...Object.keys(annotations)
      .filter(isSpare)
      .map((key) => [key, null] as const),
    ...[...wanted].filter((copy) => !isStored(copy)),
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
  const listed = (annotations[BACKUP_PODS_ANNOTATION] ?? '').split('\n').map((line) => line.split('='));
  const entries = Object.entries(annotations).flatMap(([key, text]): [string, FenceEntry][] => {
    const uid = key.slice(BACKUP_PREFIX.length);
    if (!key.startsWith(BACKUP_PREFIX) || !UID.test(uid)) return [];
    const pod = podOf(uid) ?? podIn(text) ?? podIn(listed.find(([each]) => each === uid)?.[1]);
    return pod ? [[uid, { namespace: pod.namespace, name: pod.name, locks: locksIn(text) }]] : [];
  });
  return Object.fromEntries(entries);
}

type Copy = [key: string, text: string];

function copyOf({ namespace, name, locks = [] }: FenceEntry): string {
  const pod = `${namespace}/${name}`;
  return [...(POD_LINE.test(pod) ? [pod] : []), ...locks.filter((lock) => !lock.includes('\n'))].join('\n');
}

function podIn(text = ''): Pick<FenceEntry, 'namespace' | 'name'> | undefined {
  const [, namespace, name] = POD_LINE.exec(text.split('\n')[0] ?? '') ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

function locksIn(text = ''): string[] {
  return text.split('\n').filter((line) => line.includes('='));
}

/** The copies can exceed the limit only if somebody else filled the Fence. The smallest are kept first. */
function thatFit(copies: Copy[]): Copy[] {
  let total = 0;
  return copies
    .map((copy) => ({ copy, bytes: byteLength(copy.join('')) }))
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => (total += bytes) <= FENCE_LIMIT_BYTES)
    .map(({ copy }) => copy);
}
