/** Checks a pod's locks anew before it is fenced, by the hook or by an offer, and plans its entry in the Fence. */
import { fenceEntry } from './rules/entries.ts';
import { type Claim, isOwned } from '../holder/rules/claim.ts';
import { type Election, lockKey } from '../model/locks/lock.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { FenceEntry } from '../model/records.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Context } from '../controller/context.ts';

export type EntryPlan =
  { type: 'entry'; claims: Claim[]; entry: FenceEntry } | { type: 'refused'; finding: Finding };

/** `fresh` is an election that was just read, and takes the place of the cached one. */
export async function planEntry(
  { cache, holders }: Context,
  known: KnownPod,
  fresh?: Election,
): Promise<EntryPlan> {
  const { pod } = known;
  const freshKey = fresh?.[0] && lockKey(fresh[0]);
  const keys = cache.locks.keysPointingTo(pod).filter((key) => key !== freshKey);
  const elections = [...(fresh ? [fresh] : []), ...keys.map((key) => cache.locks.election(key))];
  const [judged, writable] = await Promise.all([
    holders.judge(known, 'certain', elections),
    holders.writableLeases(pod),
  ]);
  // The shim frees every lock in its Leader. If another pod may hold one of them, fencing this pod would not stop it.
  const listed = new Set(cache.leaders.get(pod.metadata.uid)?.spec.locks.map(lockKey));
  const [finding] = judged.flatMap(({ locks, refusals }) =>
    refusals.filter(({ reason }) => reason !== 'access-denied' && listed.has(lockKey(locks[0]))),
  );
  if (finding) return { type: 'refused', finding };

  const claims = judged.filter(isOwned);
  const others = writable.filter((lock) => !listed.has(lockKey(lock)));
  const entry = fenceEntry(pod, [...claims.flatMap(({ locks }) => locks), ...others]);
  return { type: 'entry', claims, entry };
}
