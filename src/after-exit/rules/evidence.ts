/** Whether the kubelet's report shows that the process which last wrote a lock is dead. */
import { containersOf } from '../../enrolment/rules/lock-patterns.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { found, refused, type Result } from '../../objects/reasons/index.ts';
import { type EndedRun, historiesOf, type History } from '../../objects/container-runs.ts';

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
export function evidenceOfDeath(claim: Claim): Result<Death> | undefined {
  const histories = possibleHolders(claim);
  const { acquiredAt, renewedAt, recurs } = claim;
  if (acquiredAt !== undefined && renewedAt !== undefined)
    return weigh(histories, { acquiredAt, renewedAt, recurs });
  const over =
    histories.some((h) => h.ended.length > 0) && histories.every((h) => h.runningSince === undefined);
  return over ? refused('no-times') : undefined;
}

/** When a container last ended, if a later run has taken up its holder string since. */
export function resumedAfter(claim: Claim): number | undefined {
  const { acquiredAt = Infinity, renewedAt = -Infinity, recurs } = claim;
  const ends = possibleHolders(claim)
    .flatMap(({ ended }) => ended.map((run) => run.finishedAt))
    .filter((end) => acquiredAt < end && end + CUT_MS <= renewedAt);
  return recurs && ends.length > 0 ? Math.max(...ends) : undefined;
}

function weigh(histories: History[], times: Times): Result<Death> | undefined {
  const { acquiredAt, renewedAt, recurs } = times;
  const covering = histories.flatMap(({ ended }) => ended.filter((run) => covers(run, renewedAt)));
  if (covering.length === 0) return undefined;
  const finishedAt = Math.max(...covering.map((run) => run.finishedAt));

  const survivor = histories.find((history) => mayHold(history, times));
  // This is a new leader, which merely began just after something else had ended.
  if (survivor && acquiredAt >= finishedAt) return undefined;
  if (survivor) {
    const restarted = survivor.ended.some((run) => covers(run, renewedAt));
    return refused(restarted ? 'next-run' : 'container-running', survivor.name);
  }
  const unknown = histories.find((history) => history.unknown);
  if (unknown) return refused('status-unknown', unknown.name);

  // A run that the status does not show yet began after finishedAt, and may have written within that second.
  const mayRestart = histories.some((history) => history.mayStart);
  const tooLate = acquiredAt >= finishedAt || (recurs && renewedAt >= finishedAt);
  return mayRestart && tooLate ? refused('next-run') : found({ finishedAt, mayRestart });
}

/** The containers that may hold the lock. A name that is none of the pod's narrows nothing. */
export function possibleHolders({ pod, settings, locks }: Claim): History[] {
  const all = historiesOf(pod);
  const names = containersOf(settings, pod.metadata.namespace, locks);
  const known = names.length > 0 && names.every((name) => all.some((history) => history.name === name));
  return known ? all.filter(({ name }) => names.includes(name)) : all;
}

export function covers({ startedAt, finishedAt }: EndedRun, time: number): boolean {
  return startedAt <= time && time < finishedAt + CUT_MS;
}

function mayHold({ runningSince, ended }: History, { acquiredAt, renewedAt, recurs }: Times): boolean {
  if (runningSince === undefined) return false;
  // The runtime notes the start a moment after the process has begun, hence the margin.
  if (recurs || runningSince <= acquiredAt + CUT_MS) return true;
  return runningSince <= renewedAt && !ended.some((run) => covers(run, renewedAt));
}
