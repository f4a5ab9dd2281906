/** The metrics that name a workload and a lock. One replica counts each handover, so they add up across replicas. */
import type { Counter, Registry } from 'prom-client';
import { type Ending, type Workload, workloadKey } from './rules/record.ts';
import { gauge, type Labels, zeroedCounter } from '../cluster/gauge.ts';
import { groupBy } from '../model/group-by.ts';

export const MAX_WORKLOADS = 500;
export const MAX_LOCKS = 4;

/** Workloads and locks beyond the limits above are counted under this name, which no lock or namespace can have. */
const OTHER = '(other)';
const OTHER_WORKLOADS: Workload = { namespace: OTHER, kind: OTHER, name: OTHER };

/** Prometheus would overwrite a label called `namespace` with that of the scraped pod. */
const WORKLOAD_LABELS = ['workload_namespace', 'workload_kind', 'workload'] as const;
const LABELS = [...WORKLOAD_LABELS, 'lock'] as const;
type WorkloadLabel = (typeof WORKLOAD_LABELS)[number];
type Label = (typeof LABELS)[number];

export class WorkloadMetrics {
  readonly #counters: Record<'handovers' | 'leaderless' | 'saved', Counter<Label>>;
  readonly #named = new Map<string, { workload: Workload; locks: Set<string> }>();

  constructor(registry: Registry) {
    const series = [labelsOf(OTHER_WORKLOADS, OTHER)];
    const counter = (name: string, help: string): Counter<Label> =>
      zeroedCounter(registry, { name, help, labelNames: LABELS, series });
    this.#counters = {
      handovers: counter('lease_handoff_workload_handovers_total', 'Leaders that ended and got a successor.'),
      leaderless: counter(
        'lease_handoff_workload_leaderless_seconds_total',
        "The time from those leaders' fence, release or exit until their successors had the lock.",
      ),
      saved: counter(
        'lease_handoff_workload_saved_seconds_total',
        'An estimate of how much longer those successors would have waited for the lock to expire.',
      ),
    };
  }

  /** Starts the series of a leader's locks at 0, before its first handover. */
  expect(workload: Workload, locks: string[]): void {
    for (const lock of locks.slice(0, MAX_LOCKS + 1)) this.#seriesOf(workload, lock);
  }

  count(workload: Workload, { lock, leaderlessSeconds = 0, savedSeconds }: Ending): void {
    const labels = this.#seriesOf(workload, lock);
    this.#counters.handovers.inc(labels);
    this.#counters.leaderless.inc(labels, leaderlessSeconds);
    this.#counters.saved.inc(labels, savedSeconds);
  }

  forget(isGone: (workload: Workload) => boolean): void {
    for (const [key, { workload, locks }] of this.#named) {
      if (!isGone(workload)) continue;
      this.#named.delete(key);
      for (const counter of Object.values(this.#counters)) {
        for (const lock of locks) counter.remove(labelsOf(workload, lock));
      }
    }
  }

  #seriesOf(workload: Workload, lock: string): Labels<Label> {
    const key = workloadKey(workload);
    if (!this.#named.has(key) && this.#named.size >= MAX_WORKLOADS) return labelsOf(OTHER_WORKLOADS, OTHER);
    const locks = this.#named.get(key)?.locks ?? new Set();
    const labels = labelsOf(workload, locks.has(lock) || locks.size < MAX_LOCKS ? lock : OTHER);
    this.#named.set(key, { workload, locks: locks.add(labels.lock) });
    for (const counter of Object.values(this.#counters)) counter.inc(labels, 0);
    return labels;
  }
}

/** Every replica gives the same. `read` gives a workload once for each of its locks that nobody takes. */
export function registerLeaderless(registry: Registry, read: () => Workload[]): void {
  const options = {
    name: 'lease_handoff_workload_leaderless_locks',
    help: 'Enrolled locks that are free or have expired, and that no pod of the workload has taken in time.',
    labelNames: WORKLOAD_LABELS,
  };
  const series = ({ namespace, kind, name }: Workload, count: number): [Labels<WorkloadLabel>, number] => [
    { workload_namespace: namespace, workload_kind: kind, workload: name },
    count,
  ];
  gauge(registry, options, () => {
    const all = [...groupBy(read(), (workload) => [workloadKey(workload)]).values()];
    const named = all.slice(0, MAX_WORKLOADS).map((same) => series(same[0], same.length));
    return [...named, series(OTHER_WORKLOADS, all.slice(MAX_WORKLOADS).flat().length)];
  });
}

function labelsOf({ namespace, kind, name }: Workload, lock: string): Labels<Label> {
  return { workload_namespace: namespace, workload_kind: kind, workload: name, lock };
}
