import type { Counter, Histogram, Registry } from 'prom-client';
import type { Ending, FreedBy, Workload } from './rules/record.ts';
import { WorkloadMetrics } from './workloads.ts';
import { MODES } from '../model/enrolment/settings.ts';
import {
  KEEP_REASONS,
  NO_WAIT_REASONS,
  NOT_REPLACED_REASONS,
  RELEASE_REASONS,
  TOO_EARLY_REASONS,
} from '../model/reasons/codes.ts';
import { combinations, zeroedCounter, zeroedHistogram } from '../cluster/gauge.ts';

const ACTING = MODES.filter((mode) => mode !== 'observe');

const codes = (...tables: object[]): string[] => tables.flatMap((table) => Object.keys(table));

/** Each outcome that is counted, with the modes and the reasons that it can have. */
const HANDOFFS = [
  { outcome: ['released'], mode: ACTING, reason: codes(RELEASE_REASONS) },
  { outcome: ['would-release'], mode: ['observe'], reason: codes(RELEASE_REASONS) },
  { outcome: ['not-released'], mode: MODES, reason: codes(KEEP_REASONS, TOO_EARLY_REASONS) },
  { outcome: ['not-released'], mode: ['pre-stop'], reason: ['no-successor', 'successor-blocked'] },
  { outcome: ['offered'], mode: ACTING, reason: ['waiting'] },
  { outcome: ['handed-over'], mode: ACTING, reason: ['successor-asked'] },
  { outcome: ['withdrawn', 'not-waiting'], mode: ACTING, reason: codes(NO_WAIT_REASONS, TOO_EARLY_REASONS) },
  { outcome: ['replaced'], mode: ACTING, reason: ['node-lost'] },
  { outcome: ['not-replaced'], mode: ACTING, reason: codes(NOT_REPLACED_REASONS) },
  { outcome: ['stalled'], mode: MODES, reason: ['stalled'] },
];

/** How we freed a lock. One that the app released, or that expired, is none of our doing. */
const VIA: Partial<Record<FreedBy, string>> = { offer: 'offer', hook: 'release', controller: 'release' };

/** One replica counts each occurrence, so these add up across replicas. No label grows with pods. */
export class Metrics {
  readonly handoffs: Counter<'mode' | 'outcome' | 'reason'>;
  readonly workloads: WorkloadMetrics;
  readonly #leaderless: Histogram<'mode'>;
  readonly #gap: Histogram<'mode' | 'via'>;

  constructor(registry: Registry) {
    this.handoffs = zeroedCounter(registry, {
      name: 'lease_handoff_handoffs_total',
      help: 'Releases, decisions not to release, offers and how they ended, leaders replaced on a lost node, and stalls.',
      labelNames: ['mode', 'outcome', 'reason'],
      series: HANDOFFS.flatMap(({ mode, outcome, reason }) => combinations({ mode, outcome, reason })),
    });
    this.workloads = new WorkloadMetrics(registry);
    this.#leaderless = zeroedHistogram(registry, {
      name: 'lease_handoff_leaderless_seconds',
      help: "The gap of every handover: from a leader's fence, release or exit, or its last renewal if it fell silent before, until its successor has the lock.",
      labelNames: ['mode'],
      series: combinations({ mode: MODES }),
      buckets: [0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300],
    });
    this.#gap = zeroedHistogram(registry, {
      name: 'lease_handoff_gap_seconds',
      help: 'The same gap as lease_handoff_leaderless_seconds, where lease-handoff offered or released the lock.',
      labelNames: ['mode', 'via'],
      series: combinations({ mode: ACTING, via: ['offer', 'release'] }),
      buckets: [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
    });
  }

  countHandover(workload: Workload, ending: Ending): void {
    const { mode, freedBy, leaderlessSeconds = 0 } = ending;
    const via = VIA[freedBy];
    this.#leaderless.observe({ mode }, leaderlessSeconds);
    if (via) this.#gap.observe({ mode, via }, leaderlessSeconds);
    this.workloads.count(workload, ending);
  }
}

const ON_ANY_ROUTE = ['unchanged', 'error', 'overloaded', 'bad-request'];

/** The other results of each route. */
const RESULTS = {
  mutate: ['injected', 'image-failing', 'injection-refused'],
  'observe-delete': ['observed'],
  stamp: ['stamped'],
  'hand-over': ['signed-off'],
};

export function createAdmissionDuration(registry: Registry): Histogram<'route' | 'result'> {
  return zeroedHistogram(registry, {
    name: 'lease_handoff_admission_duration_seconds',
    help: 'Time from the first byte of an admission review to its answer.',
    labelNames: ['route', 'result'],
    series: Object.entries(RESULTS).flatMap(([route, own]) =>
      combinations({ route: [route], result: [...own, ...ON_ANY_ROUTE] }),
    ),
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 25],
  });
}
