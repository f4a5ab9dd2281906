/** Other pods that could be behind a holder string. */
import { enrol, type Target } from '../enrolment/enrol.ts';
import { type Claim, claimOf } from '../holder/claim.ts';
import { identify } from '../holder/identity.ts';
import type { Pod } from '../objects.ts';
import { isMirror, serviceAccountOf } from '../pods.ts';
import { parseTime } from '../time.ts';
import { mayBeAlive } from './runs.ts';
import type { Sighting } from './sighting.ts';

/** Among the pods of the claimant's namespace, enrolled or not. */
export function findRival(claim: Claim, pods: Pod[], targets: Target[]): Pod | undefined {
  const isAlike = (pod: Pod): boolean =>
    isMirror(claim.pod)
      ? enrol(pod, targets) === claim.settings && pod.spec.nodeName === claim.pod.spec.nodeName
      : serviceAccountOf(pod) === serviceAccountOf(claim.pod) && identify(claim.holder, pod) !== undefined;
  return pods.find((pod) => isAlike(pod) && mayContend(claim, pod) && !cameLater(pod, claim));
}

/**
 * The claims of other enrolled pods, in any namespace, to the same lock. A pod that vanished while it ran
 * still counts, unless it was a mirror: those are made anew for the same processes.
 */
export function competingClaims(claim: Claim, namesakes: Sighting[]): Claim[] {
  return namesakes
    .filter(({ pod, goneAt }) => mayContend(claim, pod) && !(isMirror(pod) && goneAt !== undefined))
    .map((other) => claimOf(other, claim.locks, true))
    .filter((other) => other !== undefined && 'holder' in other);
}

function mayContend(claim: Claim, pod: Pod): boolean {
  return pod.metadata.uid !== claim.pod.metadata.uid && mayBeAlive(pod);
}

/**
 * A replacement cannot own a per-process string that is older than itself. Both its times must say so, since
 * one is on the API server's clock. A mirror can be younger than its processes.
 */
function cameLater(pod: Pod, { recurs, uniqueness, acquiredAt, renewedAt }: Claim): boolean {
  const written = (uniqueness === 'shared' ? renewedAt : acquiredAt) ?? Infinity;
  const created = parseTime(pod.metadata.creationTimestamp) ?? -Infinity;
  return (
    !recurs && !isMirror(pod) && Math.min(created, parseTime(pod.status?.startTime) ?? created) > written
  );
}
