import type { Histogram, Registry } from 'prom-client';
import { combinations, zeroedHistogram } from './zeroed.ts';

const ON_ANY_ROUTE = ['unchanged', 'error', 'overloaded', 'bad-request'];

/** The other results of each route. */
const RESULTS = {
  mutate: ['injected', 'image-failing'],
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
