/** What becomes of a lock after its release. */
import type { Claim } from '../../holder/rules/claim.ts';
import type { Election } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isDeleting, isMirror, workloadOf } from '../../model/pods.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';

const LEAST_STALL_MS = 60_000;
/** A lock can claim any duration, and a timer of over 24 days would fire at once. */
const MOST_STALL_MS = 3_600_000;

export function stallsAfterMs({ locks }: Claim): number {
  const durations = locks.map((lock) => (lock.durationSeconds ?? 0) * 1000);
  return Math.min(Math.max(LEAST_STALL_MS, ...durations), MOST_STALL_MS);
}

/** Whether the lock is held again: by another holder, or by a new process under the same holder string. */
export function isRetaken({ holder, renewedAt = Infinity }: Claim, election: Election): boolean {
  return election.some((l) => l.holder !== '' && (l.holder !== holder || (l.renewedAt ?? 0) > renewedAt));
}

/** The pods that should take over. Static and bare pods have no workload, but they can share a target. */
export function successorsOf(claim: Claim, enrolled: Iterable<EnrolledPod>): Pod[] {
  const { namespace, uid } = claim.pod.metadata;
  const { kind, name } = workloadOf(claim.pod);
  const isPeer = ({ pod, settings }: EnrolledPod): boolean => {
    const workload = workloadOf(pod);
    const byTarget = (isMirror(pod) || kind === 'Pod') && settings === claim.settings;
    return byTarget || (workload.kind === kind && workload.name === name);
  };
  return [...enrolled]
    .filter(({ pod, goneAt }) => pod.metadata.namespace === namespace && goneAt === undefined)
    .filter((other) => other.pod.metadata.uid !== uid && !isDeleting(other.pod) && isPeer(other))
    .map(({ pod }) => pod);
}
