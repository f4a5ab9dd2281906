import { Counter, type Histogram, type Registry } from 'prom-client';
import { MODES } from '../model/enrolment/settings.ts';
import { KEEP_REASONS, NO_WAIT_REASONS, RELEASE_REASONS, TOO_EARLY_REASONS } from '../model/reasons/codes.ts';
import { combinations, zeroedCounter, zeroedHistogram } from '../cluster/gauge.ts';

export interface Metrics {
  handoffs: Counter<'mode' | 'outcome' | 'reason'>;
  leaderless: Histogram<'mode'>;
  gap: Histogram<'mode' | 'via'>;
  wakes: Counter;
}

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
  { outcome: ['stalled'], mode: ACTING, reason: ['stalled'] },
];

/** One replica counts each occurrence, so these add up across replicas. No label grows with pods. */
export function createMetrics(registry: Registry): Metrics {
  return {
    handoffs: zeroedCounter(registry, {
      name: 'lease_handoff_handoffs_total',
      help: 'Releases, decisions not to release, offers and how they ended, and stalls.',
      labelNames: ['mode', 'outcome', 'reason'],
      series: HANDOFFS.flatMap(({ mode, outcome, reason }) => combinations({ mode, outcome, reason })),
    }),
    leaderless: zeroedHistogram(registry, {
      name: 'lease_handoff_leaderless_seconds',
      help: 'From the release of a lock to its next holder. In observe mode, from when it would have been released.',
      labelNames: ['mode'],
      series: combinations({ mode: MODES }),
      buckets: [0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300],
    }),
    gap: zeroedHistogram(registry, {
      name: 'lease_handoff_gap_seconds',
      help: "The time with nobody entitled to work: from a leader's fence or exit to the lock's next holder.",
      labelNames: ['mode', 'via'],
      series: combinations({ mode: ACTING, via: ['offer', 'release'] }),
      buckets: [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
    }),
    wakes: new Counter({
      name: 'lease_handoff_wakes_total',
      help: 'Objects touched by wake rules.',
      registers: [registry],
    }),
  };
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
