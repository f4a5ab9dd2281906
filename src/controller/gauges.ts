import type { Registry } from 'prom-client';
import { callsWebhookIn, type Config, hasFence } from '../model/config/schema.ts';
import { expiresAt } from '../model/locks/renewals.ts';
import { isFinished } from '../model/pods.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import { gauge } from '../cluster/gauge.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { cachedOutcome } from '../inject/rules/outcome.ts';

/** The metrics that are read off the cache at each scrape. Every replica gives the same. */
export function registerGauges(registry: Registry, cache: ClusterCache, config: Config): void {
  const plain = (name: string, help: string, read: () => number | boolean): void =>
    gauge(registry, { name, help, labelNames: [] }, () => [[{}, read()]]);

  const staleness = {
    name: 'lease_handoff_watch_staleness_seconds',
    help: 'Seconds since the API server last showed that a watch is current. Up to 25 is normal.',
    labelNames: ['resource'] as const,
  };
  gauge(registry, staleness, () =>
    cache.reflectors
      .filter(({ setAside }) => !setAside)
      // Of several watches on one resource, the stalest comes last and so is the one shown.
      .sort((a, b) => b.heardAt - a.heardAt)
      .map(({ resource, heardAt }) => [{ resource }, (monotonicNow() - heardAt) / 1000]),
  );
  cache.readable.registerGauge(registry);
  cache.targets.registerGauge(registry);
  // Without the webhook, or the fence, their gauges would only raise false alarms.
  if (!config.preStop.enabled) return;
  if (hasFence(config)) {
    plain(
      'lease_handoff_fence_in_place',
      '1 if the admission policy, its binding and the Fence all exist.',
      () => cache.fenceInPlace,
    );
    plain(
      'lease_handoff_fence_backup_in_place',
      "1 if the admission policy for the Fence's backup and its binding exist.",
      () => cache.backupInPlace,
    );
    plain(
      'lease_handoff_fenced_pods',
      'Entries in the Fence.',
      () => Object.keys(cache.fence?.pods ?? {}).length,
    );
  }
  plain(
    'lease_handoff_offered_locks',
    'Leases whose leader is being deleted and waits for a successor.',
    () => cache.locks.offered().filter(({ offer }) => offer === 'open').length,
  );
  const watchedLeases = {
    name: 'lease_handoff_watched_leases',
    help: 'Held Leases that have the watched label, by what their stamp says, or expired if nobody renews them.',
    labelNames: ['stamp'] as const,
  };
  gauge(registry, watchedLeases, () => {
    const counts = { current: 0, missing: 0, 'not-a-pod': 0, shared: 0, expired: 0 };
    for (const lease of cache.locks.leases()) {
      const { watched, holder, stamp } = lease;
      if (!watched || holder === '') continue;
      // Nobody writes an expired Lease, so it can never get a stamp. Counting it as missing would raise a false alarm.
      if (expiresAt([lease]) <= monotonicNow()) counts.expired++;
      else counts[stamp?.type === 'pod' ? 'current' : (stamp?.type ?? 'missing')]++;
    }
    return Object.entries(counts).map(([stamp, count]) => [{ stamp }, count]);
  });
  plain(
    'lease_handoff_pods_missed_injection',
    'Live enabled or pre-stop pods that were admitted without the hook.',
    () => {
      const live = cache.pods.all().filter(({ pod, goneAt }) => goneAt === undefined && !isFinished(pod));
      return live.filter(
        ({ pod }) => cachedOutcome(pod).missedInjection && callsWebhookIn(config, pod.metadata.namespace),
      ).length;
    },
  );
}
