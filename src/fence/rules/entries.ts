/** What an entry of the Fence lists, and how many entries fit. */
import { identify } from '../../holder/rules/identity.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { type Lock, type LockId, lockKey } from '../../objects/locks/lock.ts';
import type { FenceEntry } from '../../objects/records.ts';

/** All fenced pods share one object, which etcd limits in size. */
export const MAX_FENCED_LOCKS = 256;

/** Every entry must fit into the backup too, and that may take half of a Namespace's 256 KiB of annotations. */
export const FENCE_LIMIT_BYTES = 128 * 1024;

type Entries = Record<string, FenceEntry>;

/** As a Fence entry lists it. */
export function heldLock(lock: LockId & { holder: string }): string {
  return `${lockKey(lock)}=${lock.holder}`;
}

/** `locks` are those that the pod may still free: the covered ones first, and then others that the app may release. */
export function fenceEntry({ metadata: { namespace, name } }: Pod, locks: Lock[]): FenceEntry {
  return { namespace, name, locks: [...new Set(locks.map(heldLock))].slice(0, MAX_FENCED_LOCKS) };
}

/** Those of the pod's own namespace come first, since strangers can make any number in theirs. */
export function leasesNaming(pod: Pod, locks: Lock[]): Lock[] {
  const isPods = ({ stamp, holder }: Lock): boolean =>
    stamp?.type === 'pod' ? stamp.writer === pod.metadata.uid : identify(holder, pod) !== undefined;
  const isFar = ({ namespace }: Lock): number => Number(namespace !== pod.metadata.namespace);
  return locks
    .filter((lock) => lock.kind === 'Lease' && isPods(lock))
    .sort((a, b) => isFar(a) - isFar(b))
    .slice(0, MAX_FENCED_LOCKS);
}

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
