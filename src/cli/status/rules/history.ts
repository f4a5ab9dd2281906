/** Sums up the recorded stops and crashes of a workload's leaders. */
import type { Mode } from '../../../model/enrolment/settings.ts';
import type { Ending, FreedBy, HandoverHistory } from '../../../observe/rules/record.ts';

export interface Range {
  min: number;
  max: number;
}

export interface Measured {
  /** Since the workload was enrolled. The time saved is an estimate, since the expiry never happened. */
  handovers: number;
  savedSeconds: number;
  /** This and the next two fields cover only the recent endings that the history still lists. */
  drainSeconds: Range | null;
  leaderlessSeconds: Range | null;
  freedBy: FreedBy[];
  /** True if at each deletion the app stopped soon and freed its own lock, and a successor led soon after. */
  needsUsOnlyForCrashes: boolean;
  endings: Ending[];
}

/** Below this, what pre-stop saves is not worth a hook. */
export const SLOW_DRAIN_SECONDS = 5;
/** One poll of a standby with client-go's usual timings, rounded up. */
const QUICK_SECONDS = 5;

export function measure({ totals, endings }: HandoverHistory): Measured {
  const stops = stopsOf(endings);
  const isQuick = ({ freedBy, drainSeconds = 0, leaderlessSeconds = Infinity }: Ending): boolean =>
    freedBy === 'app' && drainSeconds < SLOW_DRAIN_SECONDS && leaderlessSeconds <= QUICK_SECONDS;
  // A workload that was scaled to zero had no successor, which says nothing about its handovers.
  const followed = stops.filter(({ successor }) => successor !== undefined);
  return {
    ...totals,
    drainSeconds: rangeOf(stops.map(({ drainSeconds }) => drainSeconds)),
    leaderlessSeconds: rangeOf(endings.map(({ leaderlessSeconds }) => leaderlessSeconds)),
    freedBy: [...new Set(endings.map(({ freedBy }) => freedBy))],
    needsUsOnlyForCrashes: followed.length > 0 && followed.every(isQuick),
    endings,
  };
}

/** The lower median, so that one slow stop among quick ones does not decide. */
export function usualDrainSeconds(measured: { endings: Ending[] } | undefined): number | undefined {
  const drains = stopsOf(measured?.endings ?? []).flatMap(({ drainSeconds }) => drainSeconds ?? []);
  return drains.sort((a, b) => a - b)[Math.floor((drains.length - 1) / 2)];
}

/** The time without a leader, at the deletions in this mode. */
export function measuredGap(measured: Measured | undefined, mode: Mode): Range | null {
  const alike = stopsOf(measured?.endings ?? []).filter((ending) => ending.mode === mode);
  return rangeOf(alike.map(({ leaderlessSeconds }) => leaderlessSeconds));
}

function stopsOf(endings: Ending[]): Ending[] {
  return endings.filter(({ cause }) => cause === 'deleted');
}

function rangeOf(values: (number | undefined)[]): Range | null {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? { min: Math.min(...known), max: Math.max(...known) } : null;
}
