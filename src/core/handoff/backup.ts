/**
 * The backup of the Fence, in annotations of the install's Namespace. An API server that has just started may not
 * find the Fence's kind for 30 s, and skips the policy meanwhile. It always finds a Namespace.
 */
import type { Lock } from '../locks/lock.ts';
import { BACKUP_PREFIX } from '../names.ts';
import type { StringMap } from '../objects.ts';
import type { Fence } from '../records.ts';
import { heldLock } from './fence.ts';

/** Half of what an object's annotations may hold. */
const MOST_BYTES = 128 * 1024;
/** Any other key might not be a valid annotation's, and would fail the patch for every pod. */
const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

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
    // A copy stays whatever the Leases say, since one replica's cache of them may lag behind the other's.
    .filter(
      ([uid, { locks }]) => UID.test(uid) && (BACKUP_PREFIX + uid in annotations || locks?.some(isLost)),
    )
    .map(([uid, { locks = [] }]): Copy => [
      BACKUP_PREFIX + uid,
      locks.filter((l) => !l.includes('\n')).join('\n'),
    ]);
  const wanted = new Map(thatFit(copies));

  const changes = [
    ...Object.keys(annotations)
      .filter((key) => key.startsWith(BACKUP_PREFIX) && !wanted.has(key))
      .map((key) => [key, null] as const),
    ...[...wanted].filter(([key, value]) => annotations[key] !== value),
  ];
  return changes.length > 0 ? Object.fromEntries<string | null>(changes) : undefined;
}

type Copy = [key: string, value: string];

/** The smallest first, so that a pod with very many locks crowds out no other. */
function thatFit(copies: Copy[]): Copy[] {
  let total = 0;
  return copies
    .map((copy) => ({ copy, bytes: new TextEncoder().encode(copy.join('')).length }))
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => (total += bytes) <= MOST_BYTES)
    .map(({ copy }) => copy);
}
