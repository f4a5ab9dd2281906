/** Takes off a Lease what no handover needs any more: a mark that has outlived its shim, and the label of an ended offer. */
import type { Logger } from 'pino';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEASES, pathOf } from '../cluster/client/paths.ts';
import { Queue } from '../cluster/queue.ts';
import { lockKey } from '../model/locks/lock.ts';
import { tidyPatch } from '../model/locks/offer.ts';
import { unmarkPatch } from '../model/locks/release.ts';
import { MARK_LIFE_MS } from '../model/timings.ts';

/** The queue takes a Lease's key. After a conflict, the write that caused it brings another round. */
export function tidyLeftovers(api: Api, cache: ClusterCache, log: Logger): Queue {
  const marks = new Map<string, { text: string; seenAt: number }>();

  async function tidy(key: string): Promise<number | undefined> {
    const lease = cache.locks.lease(key);
    if (!lease || lease.protection) return undefined;
    const leftMs = (marks.get(key)?.seenAt ?? Infinity) + MARK_LIFE_MS - monotonicNow();
    const patch = lease.offer === 'leftover' ? tidyPatch(lease) : leftMs <= 0 && unmarkPatch(lease);
    if (patch) await unless([404, 409], api.patch(pathOf(LEASES, lease), patch));
    return patch || leftMs === Infinity ? undefined : leftMs;
  }

  const queue = new Queue(tidy, log.child({ work: 'leftovers' }));
  cache.on('lock', (before, after) => {
    const lock = after ?? before;
    if (lock?.kind !== 'Lease') return;
    const [key, text] = [lockKey(lock), after?.mark];
    if (text === undefined) marks.delete(key);
    else if (marks.get(key)?.text !== text) marks.set(key, { text, seenAt: monotonicNow() });
    if (text !== undefined || after?.offer === 'leftover') queue.add(key);
  });
  return queue;
}
