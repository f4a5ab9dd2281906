/** A brief watch of the Leases, which shows how often each holder renews. */
import { setTimeout as sleep } from 'node:timers/promises';
import { monotonicNow } from '../../../cluster/client/clock.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import { LEASES, pathOf } from '../../../cluster/client/paths.ts';
import type { Lease } from '../../../model/kubernetes.ts';
import { type Lock, lockKey } from '../../../model/locks/lock.ts';
import { readLease } from '../../../model/locks/read.ts';
import { withRenewals } from '../../../model/locks/renewals.ts';
import { ELECTIONS_ONLY } from './lists.ts';
import type { Reader } from './reader.ts';

const REWATCH_MS = 100;

/**
 * Adds its renewals to each of these Leases, and ends once all have renewed. A period that is not seen is estimated,
 * so a failure only gives a note.
 */
export async function watchRenewals(reader: Reader, leases: Lock[], lookMs: number): Promise<void> {
  if (lookMs <= 0 || leases.length === 0) return;
  const stop = AbortSignal.timeout(Math.ceil(lookMs));
  try {
    await follow(reader, leases, stop);
  } catch (error) {
    const cause = hasStatus(error, 403) ? 'You may not watch Leases' : 'The Leases could not be watched';
    if (!stop.aborted) reader.notes.add(`${cause}, so retry periods are estimates.`);
  }
}

async function follow({ api, versions }: Reader, leases: Lock[], stop: AbortSignal): Promise<void> {
  const [namespace, ...others] = new Set(leases.map((lease) => lease.namespace));
  const path = pathOf(LEASES, others.length === 0 ? { namespace } : {});
  const awaited = new Map(leases.map((lease) => [lockKey(lease), { lease, last: lease }]));
  const query = { ...ELECTIONS_ONLY, resourceVersion: versions.get(LEASES.resource) };
  // The API server ends the watch now and then during a long --look.
  for (;;) {
    for await (const { type, object } of api.watch<Lease>(path, query, stop, () => undefined)) {
      if (type === 'ERROR') throw new Error('the API server ended the watch');
      query.resourceVersion = object.metadata.resourceVersion;
      const seen = awaited.get(lockKey(object.metadata));
      if (!seen) continue;
      seen.last = withRenewals(readLease(object), seen.last, monotonicNow());
      seen.lease.renewals = seen.last.renewals;
      if (seen.last.renewals?.periodMs !== undefined) awaited.delete(lockKey(seen.lease));
      if (awaited.size === 0) return;
    }
    await sleep(REWATCH_MS, undefined, { signal: stop });
  }
}
