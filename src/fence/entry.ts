/** The checks before a pod is fenced, for a shim's mark and for a successor's bid alike. */
import { fenceEntry } from './rules/entries.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Election, lockKey } from '../objects/locks/lock.ts';
import type { Finding } from '../objects/reasons/index.ts';
import type { FenceEntry } from '../objects/records.ts';
import type { KnownPod } from '../controller/cache/pods.ts';
import type { Context } from '../controller/context.ts';
import { owned } from '../holder/holdings.ts';

export type EntryPlan =
  { type: 'entry'; claims: Claim[]; entry: FenceEntry } | { type: 'refused'; finding: Finding };

/** `fresh` is an election that was just read, and takes the place of the cached one. */
export async function planEntry(
  { cache, holdings }: Context,
  known: KnownPod,
  fresh?: Election,
): Promise<EntryPlan> {
  const { pod } = known;
  const freshKey = fresh?.[0] && lockKey(fresh[0]);
  const keys = cache.locks.keysPointingTo(pod).filter((key) => key !== freshKey);
  const elections = [...(fresh ? [fresh] : []), ...keys.map((key) => cache.locks.election(key))];
  const [suspects, writable] = await Promise.all([
    holdings.judge(known, 'certain', elections),
    holdings.writableLeases(pod),
  ]);
  // The shim frees whatever its Leader lists. If one of those may be another's, fencing this pod would not stop that one.
  const listed = new Set(cache.leaders.get(pod.metadata.uid)?.spec.locks.map(lockKey));
  const [finding] = suspects.flatMap(({ claim, refusals }) =>
    refusals.filter(({ reason }) => reason !== 'access-denied' && listed.has(lockKey(claim.locks[0]))),
  );
  if (finding) return { type: 'refused', finding };

  const claims = owned(suspects);
  const others = writable.filter((lock) => !listed.has(lockKey(lock)));
  return {
    type: 'entry',
    claims,
    entry: fenceEntry(pod, [...claims.flatMap(({ locks }) => locks), ...others]),
  };
}
