/** What the demo shows of a handover. All times are seconds from the restart command. */
import type { History } from '../../lab/index.ts';
import type { Handover } from '../../lab/handover.ts';

export interface Moment {
  what: string;
  at: number;
}

export interface Story {
  title: string;
  /** Oldest first. What did not happen is not here. */
  moments: Moment[];
  oldWrites: number[];
  newWrites: number[];
  /** From the old leader's last accepted write to the new leader's first. */
  gap: { from: number; to: number };
  overlaps: number;
}

/** The axis starts a little before the restart, to show the old leader at work. */
export const AXIS_START = -2;
const TICK = 5;

export function axis(stories: Story[]): { end: number; ticks: number[] } {
  const end = Math.max(...stories.flatMap(({ moments }) => moments.map(({ at }) => at))) + 2;
  const step = TICK * Math.ceil(end / (8 * TICK));
  return { end, ticks: Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step) };
}

export const OFFERED = 'lock offered';

export function headline({ gap: { from, to } }: Story): string {
  const gap = Math.max(0, to - from);
  return `no working leader for ${gap.toFixed(gap < 10 ? 2 : 1)} s`;
}

export function safety({ overlaps }: Story): string {
  if (overlaps > 0) return `TWO WRITERS: ${overlaps} old writes were accepted after the new leader's first.`;
  return 'Never two writers.';
}

export function tell(title: string, history: History, handover: Handover): Story {
  const { leader } = handover;
  const seconds = ({ at }: { at: number }): number => (at - handover.startedAt) / 1000;
  const { old, next } = handover.writes();
  const [release, succession] = [handover.release(), handover.succession()];
  const { from, to } = handover.gap();
  if (!succession) throw new Error(`${leader.metadata.name} has no successor`);

  const seen = {
    'rollout restart': { at: handover.startedAt },
    'old pod deleted': handover.deletion(),
    [OFFERED]: handover.offer(),
    SIGTERM: history.logged(leader, 'sigterm')[0],
    'last accepted write': { at: from },
    'old leader exits': history.logged(leader, 'exit')[0],
    'release after exit': release,
    'new leader': succession,
  };
  return {
    title,
    moments: Object.entries(seen)
      .flatMap(([what, event]) => (event ? [{ what, at: seconds(event) }] : []))
      .sort((a, b) => a.at - b.at),
    oldWrites: old.map(seconds),
    newWrites: next.map(seconds),
    gap: { from: seconds({ at: from }), to: seconds({ at: to }) },
    overlaps: handover.overlaps(),
  };
}
