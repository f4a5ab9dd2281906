/** A brief watch of the Leases, which shows how often each holder renews. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../../cluster/client/api.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import { LEASES, pathOf } from '../../../cluster/client/paths.ts';
import type { Lease } from '../../../model/kubernetes.ts';
import { type Lock, lockKey } from '../../../model/locks/lock.ts';
import { readLease } from '../../../model/locks/read.ts';
import { withRenewals } from '../../../model/locks/renewals.ts';
import { ELECTIONS_ONLY } from './lists.ts';

const REWATCH_MS = 100;

/**
 * Adds its renewals to each of these Leases, and ends once all have renewed. A period that is not seen is estimated,
 * so a failure only gives a note.
 */
export async function watchRenewals(api: Api, leases: Lock[], lookMs: number): Promise<string[]> {
  if (lookMs === 0 || leases.length === 0) return [];
  const stop = AbortSignal.timeout(lookMs);
  try {
    await follow(api, leases, stop);
    return [];
  } catch (error) {
    const cause = hasStatus(error, 403) ? 'You may not watch Leases' : 'The Leases could not be watched';
    return stop.aborted ? [] : [`${cause}, so retry periods are estimates.`];
  }
}

async function follow(api: Api, leases: Lock[], stop: AbortSignal): Promise<void> {
  const [namespace, ...others] = new Set(leases.map((lease) => lease.namespace));
  const path = pathOf(LEASES, others.length === 0 ? { namespace } : {});
  const awaited = new Map(leases.map((lease) => [lockKey(lease), lease]));
  // Only versions from the watch are compared, since a renewal may have been missed between the list and the watch.
  const seen = new Map<Lock, Lock>();
  // The API server ends the watch now and then during a long --look.
  for (;;) {
    for await (const { type, object } of api.watch<Lease>(path, ELECTIONS_ONLY, stop, () => undefined)) {
      if (type === 'ERROR') throw new Error('the API server ended the watch');
      const lease = awaited.get(lockKey(object.metadata));
      if (!lease) continue;
      const version = withRenewals(readLease(object), seen.get(lease), Date.now());
      seen.set(lease, version);
      lease.renewals = version.renewals;
      if (version.renewals?.periodMs !== undefined) awaited.delete(lockKey(lease));
      if (awaited.size === 0) return;
    }
    await sleep(REWATCH_MS, undefined, { signal: stop });
  }
}
