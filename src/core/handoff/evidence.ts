/** Whether the kubelet's report shows that the process which last wrote a lock is dead. */
import type { Claim } from '../holder/claim.ts';
import type { Finding } from '../reasons/index.ts';
import { type EndedRun, historiesOf, type History } from './runs.ts';

/** A time that was cut to whole seconds is up to this much too early. */
const CUT_MS = 1000;

export interface Death {
  finishedAt: number;
  /** Whether one of the containers that could hold the lock may run again. */
  mayRestart: boolean;
}

interface Times {
  acquiredAt: number;
  renewedAt: number;
  recurs: boolean;
}

/** Undefined while nothing has ended that could be the holder. All times compared are on the node's clock. */
export function evidenceOfDeath(claim: Claim): Death | Finding | undefined {
  const histories = suspects(claim);
  const { acquiredAt, renewedAt, recurs } = claim;
  if (acquiredAt === undefined || renewedAt === undefined) {
    return histories.every((h) => h.runningSince === undefined) ? { reason: 'no-times' } : undefined;
  }
  const times = { acquiredAt, renewedAt, recurs };
  const unknown = histories.find((history) => history.unknown);
  const covering = histories.flatMap(({ ended }) => ended.filter((run) => covers(run, renewedAt)));
  if (covering.length === 0) return undefined;
  if (unknown) return { reason: 'status-unknown', detail: unknown.name };

  const survivor = histories.find((history) => mayHold(history, times));
  if (survivor) {
    const restarted = survivor.ended.some((run) => covers(run, renewedAt));
    return { reason: restarted ? 'next-run' : 'container-running', detail: survivor.name };
  }
  // A run that the status does not show yet began after this. It may have written within that same second.
  const finishedAt = Math.max(...covering.map((run) => run.finishedAt));
  const mayRestart = histories.some((history) => history.mayStart);
  const tooLate = acquiredAt >= finishedAt || (recurs && renewedAt >= finishedAt);
  return mayRestart && tooLate ? { reason: 'next-run' } : { finishedAt, mayRestart };
}

/** When a container last ended during this holder's term, although the lock has been renewed since. */
export function outlivedAt(claim: Claim): number | undefined {
  const { acquiredAt = Infinity, renewedAt = -Infinity } = claim;
  const ends = suspects(claim)
    .flatMap(({ ended }) => ended.map((run) => run.finishedAt))
    .filter((end) => acquiredAt < end && end + CUT_MS <= renewedAt);
  return ends.length > 0 ? Math.max(...ends) : undefined;
}

/** One pod can hold several locks from several containers, so `container` speaks only for those in `locks`. */
function suspects({ pod, settings }: Claim): History[] {
  const all = historiesOf(pod);
  const named = settings.locks ? all.filter(({ name }) => name === settings.container) : [];
  return named.length > 0 ? named : all;
}

function covers({ startedAt, finishedAt }: EndedRun, time: number): boolean {
  return startedAt <= time && time < finishedAt + CUT_MS;
}

function mayHold({ runningSince, ended }: History, { acquiredAt, renewedAt, recurs }: Times): boolean {
  if (runningSince === undefined) return false;
  // The runtime notes the start a moment after the process has begun, hence the margin.
  if (recurs || runningSince <= acquiredAt + CUT_MS) return true;
  return runningSince <= renewedAt && !ended.some((run) => covers(run, renewedAt));
}
