/** What the trials come to. These functions are pure. */
import assert from 'node:assert/strict';
import { median } from '../tools/bench/statistics.ts';
import { longestStandstill, type Write } from './audit.ts';
import type { Controller } from './controller.ts';
import type { Mode } from './copy.ts';
import type { Trial } from './trial.ts';

export const ENDINGS = ['rollout', 'delete', 'eviction', 'crash', 'outage', 'lost node'] as const;
export type Ending = (typeof ENDINGS)[number];

export interface Outcome {
  mode: Mode;
  ending: Ending;
  /** How long the work stood still. */
  seconds: number;
  /** It still stood still when the test stopped waiting. */
  over: boolean;
  /** How long nobody had the lock, where that is compared in place of the work. */
  lockSeconds?: number;
}

/** A lock may be taken before the API server says that it is ready. No write from before the outage is this recent. */
const BEFORE_READY_MS = 30_000;

/** The longest that a client-go candidate sleeps between two tries: its retry period, and 120% of jitter. */
export const pollSeconds = ({ retrySeconds }: Pick<Controller, 'retrySeconds'>): number => 2.2 * retrySeconds;

export const roundsOf = (outcomes: Outcome[], mode: Mode, ending: Ending): Outcome[] =>
  outcomes.filter((outcome) => outcome.mode === mode && outcome.ending === ending);

/** Asserts that each piece was done once, or by one pod alone, by the audit log and by the objects alike. */
export function judge(
  { work, lease, backsOff }: Pick<Controller, 'work' | 'lease' | 'backsOff'>,
  { ending, asked, finished, gaveUp }: Trial & { ending: Ending },
  writes: Write[],
): Omit<Outcome, 'mode'> {
  const pieces = asked.map((piece) => {
    // The piece on which a trial gave up may be half done.
    const until = gaveUp !== undefined && piece === asked.at(-1) ? -Infinity : (gaveUp ?? Infinity);
    const own = writes.filter(
      ({ object, received }) => work.finishedBy(object) === piece.name && received < until,
    );
    // Only the objects can tell whether an abandoned write was stored.
    const write = own.find(({ abandoned }) => !abandoned) ?? own.find(() => finished.includes(piece.name));
    const shown = finished.filter((name) => name === piece.name).length;
    const pods = own.map(({ pod }) => pod);
    // A leader that repeats its own work, as from a stale cache, is no second writer.
    const isRepeated = shown > 1 && shown <= pods.length && new Set(pods).size === 1;
    const message = `${ending}: the cluster shows ${piece.name} ${shown} times, and it was written by ${pods}`;
    assert.equal(isRepeated ? 1 : shown, write ? 1 : 0, message);
    // A leader may end between that write and the one that shows the piece as finished.
    return { ...piece, finished: write && Math.max(write.answered, piece.waiting ?? -Infinity) };
  });

  // A trial gets past a piece that is not done only if the controller misses changes.
  const undone = pieces.filter((piece) => !piece.finished);
  const first = pieces.findIndex((piece) => !piece.finished);
  const run = pieces.slice(first, first + undone.length);
  assert.deepEqual(undone, run, `${ending}: work was lost at more than one time`);

  const end = gaveUp ? [{ name: 'end', asked: gaveUp, finished: gaveUp }] : [];
  const seconds = longestStandstill([...pieces, ...end]);
  const outcome = { ending, seconds, over: gaveUp !== undefined };
  return ending === 'outage' && backsOff
    ? { ...outcome, lockSeconds: untilLocked(lease, asked[0]!.asked, writes) }
    : outcome;
}

function untilLocked(lease: string, returnedAt: number, writes: Write[]): number {
  const first = writes.find(
    ({ object, received, abandoned }) =>
      object.resource === 'leases' &&
      object.name === lease &&
      !abandoned &&
      received > returnedAt - BEFORE_READY_MS,
  );
  assert.ok(first, 'outage: nobody took the lock');
  return Math.max(0, first.answered - returnedAt) / 1000;
}

/**
 * The endings in which the median with `enabled` is more than a poll above that with no label.
 * A round that was not waited out counts as if it had ended then, which is against `enabled`.
 */
export function worseEndings(outcomes: Outcome[], poll: number): string[] {
  return ENDINGS.flatMap((ending) => {
    const typical = (mode: Mode): number =>
      median(roundsOf(outcomes, mode, ending).map((each) => each.lockSeconds ?? each.seconds));
    const [none, enabled] = [typical('none'), typical('enabled')];
    // An ending with no rounds gives NaN, and fails.
    return enabled <= none + poll ? [] : `${ending}: ${enabled} s with enabled, and ${none} s with no label`;
  });
}
