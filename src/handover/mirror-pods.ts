import type { Sources } from './parts.ts';
import { claimBy } from '../holder/rules/owner.ts';
import type { Pod } from '../model/kubernetes.ts';
import { lockKey } from '../model/locks/lock.ts';
import { isRemovalByNode } from './rules/exit.ts';

/** Notes that a node deletes its mirror pod. The caller is not authenticated, so it counts only once the pod is gone. */
export function noteMirrorDeletion(
  { cache, holders }: Pick<Sources, 'cache' | 'holders'>,
  pod: Pod,
  username: string,
): void {
  const { uid } = pod.metadata;
  const known = cache.pods.get(uid);
  if (!known || !isRemovalByNode(pod, username)) return;
  const elections = cache.locks.pointingTo(known.pod).map((election) => holders.presume(election));
  const claims = elections.flatMap((ownership) => claimBy(ownership, uid) ?? []);
  cache.pods.noteRemoval(uid, new Map(claims.map((c) => [lockKey(c.locks[0]), c.renewedAt])));
}
