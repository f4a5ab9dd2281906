/**
 * Finds the kubelet's report that the process which last wrote a lock has ended. It finds one only if the last renewal
 * falls within an ended run of a container, and no running container can be the holder. A vanished pod or a lost node
 * is no evidence. It compares times of one node's clock, and is wrong if that clock steps back.
 */
import { containersOf } from '../../model/enrolment/lock-patterns.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { found, refused, type Result } from '../../model/reasons/index.ts';
import { type EndedRun, historiesOf, type ContainerHistory } from '../../model/container-runs.ts';
import { harmlessContainers, onlyActors } from '../../model/sidecars.ts';

/** The kubelet truncates its times to whole seconds, so each is up to this much too early. */
const CUT_MS = 1000;

export interface Termination {
  finishedAt: number;
  /** Whether one of the containers that could hold the lock may run again. */
  mayRestart: boolean;
  /** Whether it counts only because the containers that still run are harmless. */
  besideSidecar?: true;
}

type Times = Required<Pick<Claim, 'acquiredAt' | 'renewedAt' | 'recurs'>>;

/** Undefined while no container that could be the holder has ended. */
export function findTermination(claim: Claim): Result<Termination> | undefined {
  const ofAll = findAmong(possibleHolders(claim), claim);
  if (ofAll?.type !== 'refused') return ofAll;
  const ofActors = findAmong(actorsOf(claim), claim);
  return ofActors?.type === 'found' ? found({ ...ofActors.value, besideSidecar: true }) : ofAll;
}

/**
 * Whether every container that may act as leader has ended or started again since the last renewal. The kubelet shows
 * two runs at most, and may lose one, so the holder's own may be missing. This counts only once the lock has expired.
 */
export function hasRestartedSince(claim: Claim): boolean {
  const { acquiredAt = Infinity, renewedAt = Infinity, recurs, mayRecur } = claim;
  // A run that began in the second of that renewal can have made it only under the holder string of the run before.
  const lastOwnStart = recurs || mayRecur ? renewedAt : renewedAt - CUT_MS;
  const isOver = ({ runningSince, ended, unknown, mayStart }: ContainerHistory): boolean =>
    runningSince === undefined
      ? !unknown && (!mayStart || ended.some(({ finishedAt }) => renewedAt < finishedAt + CUT_MS))
      : Math.max(lastOwnStart, acquiredAt + CUT_MS) < runningSince;
  const actors = actorsOf(claim);
  return actors.every(isOver) && actors.some(({ restartCount }) => restartCount > 0);
}

function actorsOf(claim: Claim): ContainerHistory[] {
  const { pod, settings, locks } = claim;
  const harmless = harmlessContainers(pod.spec, onlyActors(settings, pod.metadata.namespace, locks));
  return possibleHolders(claim).filter(({ name }) => !harmless.includes(name));
}

function findAmong(histories: ContainerHistory[], claim: Claim): Result<Termination> | undefined {
  const { acquiredAt, renewedAt, recurs } = claim;
  if (acquiredAt !== undefined && renewedAt !== undefined)
    return matchTermination(histories, { acquiredAt, renewedAt, recurs });
  const over =
    histories.some((h) => h.ended.length > 0) && histories.every((h) => h.runningSince === undefined);
  return over ? refused('no-times') : undefined;
}

/** When a container last ended, if a later run has renewed the lock under the same holder string since. */
export function resumedAfter(claim: Claim): number | undefined {
  const { acquiredAt = Infinity, renewedAt = -Infinity, recurs } = claim;
  const ends = possibleHolders(claim)
    .flatMap(({ ended }) => ended.map((run) => run.finishedAt))
    .filter((end) => acquiredAt < end && end + CUT_MS <= renewedAt);
  return recurs && ends.length > 0 ? Math.max(...ends) : undefined;
}

function matchTermination(histories: ContainerHistory[], times: Times): Result<Termination> | undefined {
  const { acquiredAt, renewedAt, recurs } = times;
  const covering = histories.flatMap(({ ended }) => ended.filter((run) => covers(run, renewedAt)));
  if (covering.length === 0) return undefined;
  const finishedAt = Math.max(...covering.map((run) => run.finishedAt));

  const running = histories.find((history) => mayHold(history, times));
  // The running container acquired the lock just after another run ended. It is a new leader, so nothing is in doubt.
  if (running && acquiredAt >= finishedAt) return undefined;
  if (running) {
    const restarted = running.ended.some((run) => covers(run, renewedAt));
    return refused(restarted ? 'next-run' : 'container-running', running.name);
  }
  const unknown = histories.find((history) => history.unknown);
  if (unknown) return refused('status-unknown', unknown.name);

  // The container may have restarted without the status showing it yet, and written the lock in that same second.
  const mayRestart = histories.some((history) => history.mayStart);
  const tooLate = acquiredAt >= finishedAt || (recurs && renewedAt >= finishedAt);
  return mayRestart && tooLate ? refused('next-run') : found({ finishedAt, mayRestart });
}

/** The containers that may hold the lock: those that the pod's settings name, or all if a name is unknown. */
export function possibleHolders({ pod, settings, locks }: Claim): ContainerHistory[] {
  const all = historiesOf(pod);
  const names = containersOf(settings, pod.metadata.namespace, locks);
  const known = names.length > 0 && names.every((name) => all.some((history) => history.name === name));
  return known ? all.filter(({ name }) => names.includes(name)) : all;
}

export function covers({ startedAt, finishedAt }: EndedRun, time: number): boolean {
  return startedAt <= time && time < finishedAt + CUT_MS;
}

/** Whether the container runs now, and this run may be the one that holds the lock. */
function mayHold(
  { runningSince, ended }: ContainerHistory,
  { acquiredAt, renewedAt, recurs }: Times,
): boolean {
  if (runningSince === undefined) return false;
  // The runtime notes the start a moment after the process has begun, hence the margin.
  if (recurs || runningSince <= acquiredAt + CUT_MS) return true;
  return runningSince <= renewedAt && !ended.some((run) => covers(run, renewedAt));
}
