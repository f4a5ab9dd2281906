/** What an entry of the Fence lists, and how many entries fit. */
import type { Pod } from '../../model/kubernetes.ts';
import { type Lock, type LockId, lockKey } from '../../model/locks/lock.ts';
import type { FenceEntry } from '../../model/records.ts';
import { MAX_FENCED_LOCKS } from '../../model/records.ts';

/** Every entry must fit into the backup too, and that may take half of a Namespace's 256 KiB of annotations. */
export const FENCE_LIMIT_BYTES = 128 * 1024;

export const byteLength = (text: string): number => new TextEncoder().encode(text).length;

type Entries = Record<string, FenceEntry>;

/** `namespace/name=holder`, as an entry lists a lock. */
export function heldLock(lock: LockId & { holder: string }): string {
  return `${lockKey(lock)}=${lock.holder}`;
}

/** The fenced pod may still free `locks`. The list is cut at the limit, so pass those that the shim frees first. */
export function fenceEntry({ metadata: { namespace, name } }: Pod, locks: Lock[]): FenceEntry {
  return { namespace, name, locks: [...new Set(locks.map(heldLock))].slice(0, MAX_FENCED_LOCKS) };
}

/** The entry's size as JSON. Its copy in the backup is never larger. */
export function entryBytes(uid: string, entry: FenceEntry): number {
  return byteLength(JSON.stringify({ [uid]: entry }));
}

export function fenceBytes(pods: Entries = {}): number {
  return Object.entries(pods).reduce((sum, [uid, entry]) => sum + entryBytes(uid, entry), 0);
}

/**
 * Those of the wanted entries that are new and have room. An entry that exists stands, since a shim may be releasing
 * by it. The smallest go first, so that a pod with very many locks crowds out no other.
 */
export function entriesToAdd(pods: Entries = {}, wanted: [uid: string, entry: FenceEntry][]): Entries {
  let total = fenceBytes(pods);
  const added = [...new Map(wanted.toReversed())]
    .filter(([uid]) => !Object.hasOwn(pods, uid))
    .sort((a, b) => entryBytes(...a) - entryBytes(...b))
    .filter((pair) => (total += entryBytes(...pair)) <= FENCE_LIMIT_BYTES);
  return Object.fromEntries(added);
}
