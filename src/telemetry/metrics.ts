import { Counter, Histogram, type Registry } from 'prom-client';

export interface Metrics {
  handoffs: Counter<'mode' | 'outcome' | 'reason'>;
  leaderless: Histogram<'mode'>;
  gap: Histogram<'mode' | 'via'>;
  wakes: Counter;
}

/** One replica counts each occurrence, so these add up across replicas. No label grows with pods. */
export function createMetrics(registry: Registry): Metrics {
  const registers = [registry];
  return {
    handoffs: new Counter({
      name: 'lease_handoff_handoffs_total',
      help: 'Releases, decisions not to release, offers and how they ended, and stalls.',
      labelNames: ['mode', 'outcome', 'reason'],
      registers,
    }),
    leaderless: new Histogram({
      name: 'lease_handoff_leaderless_seconds',
      help: 'From the release of a lock to its next holder. In observe mode, from when it would have been released.',
      labelNames: ['mode'],
      buckets: [0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300],
      registers,
    }),
    gap: new Histogram({
      name: 'lease_handoff_gap_seconds',
      help: "The time with nobody entitled to work: from a leader's fence or exit to the lock's next holder.",
      labelNames: ['mode', 'via'],
      buckets: [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
      registers,
    }),
    wakes: new Counter({
      name: 'lease_handoff_wakes_total',
      help: 'Objects touched by wake rules.',
      registers,
    }),
  };
}
