/** How much the Fence may hold. */
import type { FenceEntry } from '../../objects/records.ts';

/** Every entry must fit into the backup too, and that may take half of a Namespace's 256 KiB of annotations. */
export const FENCE_LIMIT_BYTES = 128 * 1024;

type Entries = Record<string, FenceEntry>;

/** An entry's size as JSON, and what the backup spends on naming it a second time. No copy is larger. */
export function entryBytes(uid: string, entry: FenceEntry): number {
  return new TextEncoder().encode(JSON.stringify({ [uid]: entry }) + uid).length;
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
