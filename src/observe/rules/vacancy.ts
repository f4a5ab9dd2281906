/** Decides when a lock that nobody holds has waited too long. */
import { leaseMs } from './locks.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import type { Pod } from '../../model/kubernetes.ts';
import type { Election, Lock } from '../../model/locks/lock.ts';
import { isDeleting, isFinished } from '../../model/pods.ts';

/** Longer than the slowest usual poll, OpenShift's 57 s. */
const RUNNING_MS = 60_000;
/** A rollout may have to pull an image, or wait for a new node. */
const STARTING_MS = 3 * 60_000;

/** An evicted pod counts for as long as it exists, since a StatefulSet does not replace one that is stuck on a lost node. */
export function shouldLead({ pod, goneAt }: EnrolledPod): boolean {
  if (goneAt !== undefined || isFinished(pod)) return false;
  const disrupted = pod.status?.conditions?.some((c) => c.type === 'DisruptionTarget' && c.status === 'True');
  return !isDeleting(pod) || disrupted === true;
}

/** A pod in a crash loop has this phase too. */
export function isRunning(pod: Pod): boolean {
  return pod.status?.phase === 'Running' && !isDeleting(pod);
}

/** On the monotonic clock. */
export interface Vacancy {
  since: number;
  /** When a pod that should lead was first seen to run. */
  runningSince?: number;
}

/** `held` is the lock's last version with a holder. */
export function stallsAt(
  { since, runningSince }: Vacancy,
  election: Election,
  held: Lock | undefined,
): number {
  if (runningSince === undefined) return since + STARTING_MS;
  const lease = held ? leaseMs(held) : 0;
  // A candidate counts the lease from its own first look, and only then polls.
  const hasHolder = election.some(({ holder }) => holder !== '');
  return runningSince + (hasHolder ? lease + RUNNING_MS : Math.max(lease, RUNNING_MS));
}
