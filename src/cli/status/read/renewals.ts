/** A brief watch of the Leases, which shows how often each holder renews. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api, WatchEvent } from '../../../cluster/client/api.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import { LEASES, pathOf } from '../../../cluster/client/paths.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Lease } from '../../../model/kubernetes.ts';
import { type Lock, lockKey } from '../../../model/locks/lock.ts';
import { readLease } from '../../../model/locks/read.ts';
import { withRenewals } from '../../../model/locks/renewals.ts';
import { hasExpired, type Holding } from '../rules/holders.ts';
import { ELECTIONS_ONLY } from './lists.ts';

/** This is just over client-go's usual retry period of 2 s, so most holders renew once in that time. */
export const DEFAULT_LOOK_MS = 2500;
const REWATCH_MS = 100;

/** Ends once each live holder has renewed. A period that is not seen is estimated, so a failure only adds a note. */
export async function watchRenewals(
  api: Api,
  holdings: Holding[],
  lookMs: number,
  notes: string[],
): Promise<Map<string, Lock['renewals']>> {
  const live = holdings
    .filter(({ pod, lock }) => pod && lock.kind === 'Lease' && !hasExpired(lock, Date.now()))
    .map(({ lock }) => lock);
  const seen = new Map<string, Lock['renewals']>();
  if (lookMs === 0) return seen;

  const timeout = AbortSignal.timeout(lookMs);
  const groups = [...groupBy(live, ({ namespace }) => [namespace])];
  // A few namespaces are watched one by one, since the user may not be allowed to watch the whole cluster.
  const scopes = groups.length <= 3 ? groups : [[undefined, live] as const];
  const failures = await Promise.all(
    scopes.map(([namespace, locks]) =>
      follow(leaseEvents(api, namespace, timeout), locks, seen).then(
        () => undefined,
        (error: unknown) => (timeout.aborted ? undefined : error),
      ),
    ),
  );
  const failure = failures.find(Boolean);
  if (failure) {
    const cause = hasStatus(failure, 403) ? 'You may not watch Leases' : 'The Leases could not be watched';
    notes.push(`${cause}, so retry periods are estimates.`);
  }
  return seen;
}

/** Starts the watch again whenever the API server ends it, which happens during a long --look. */
async function* leaseEvents(
  api: Api,
  namespace: string | undefined,
  stop: AbortSignal,
): AsyncGenerator<WatchEvent<Lease>> {
  for (;;) {
    yield* api.watch<Lease>(pathOf(LEASES, { namespace }), ELECTIONS_ONLY, stop, () => undefined);
    await sleep(REWATCH_MS, undefined, { signal: stop });
  }
}

/** Compares only versions that came from the watch. A renewal may have been missed between the list and the watch. */
async function follow(
  events: AsyncGenerator<WatchEvent<Lease>>,
  locks: Lock[],
  seen: Map<string, Lock['renewals']>,
): Promise<void> {
  const awaited = new Map<string, Lock | undefined>(locks.map((lock) => [lockKey(lock), undefined]));
  for await (const { type, object } of events) {
    if (type === 'ERROR') throw new Error('the API server ended the watch');
    const key = lockKey(object.metadata);
    if (!awaited.has(key)) continue;
    const lock = withRenewals(readLease(object), awaited.get(key), Date.now());
    if (lock.renewals?.periodMs === undefined) {
      awaited.set(key, lock);
      continue;
    }
    seen.set(key, lock.renewals);
    awaited.delete(key);
    if (awaited.size === 0) return;
  }
}
