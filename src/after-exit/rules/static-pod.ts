/**
 * A static pod's mirror need not show its last termination: the kubelet may just delete it. This is the weakest
 * evidence that frees a lock.
 */
import type { Claim } from '../../holder/rules/claim.ts';
import { lockKey } from '../../objects/locks/lock.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { isDeleting, isMirror } from '../../objects/pods.ts';
import type { EnrolledPod } from '../../enrolment/rules/enrolled-pod.ts';
import type { Verdict } from './verdict.ts';

const QUIET_MS = 3000;

/**
 * Whether this deletion says that the static pod has ended. A node also deletes a mirror that somebody else
 * began to delete, and then makes a new one for the same processes.
 */
export function isRemovalByNode(pod: Pod, username: string): boolean {
  const byItsNode = username === `system:node:${pod.spec.nodeName ?? ''}`;
  return isMirror(pod) && byItsNode && pod.status?.phase === 'Running' && !isDeleting(pod);
}

/** For a mirror pod that is gone. */
export function decideRemoval(
  claim: Claim,
  { goneAt = Infinity, renewalsAtRemoval: removal }: EnrolledPod,
  now: number,
): Verdict {
  // Admission calls one replica only. The other holds its tongue until that one has had time to release.
  const ms = goneAt + (removal ? QUIET_MS : 2 * QUIET_MS) - now;
  if (ms > 0) return { action: 'wait', ms };
  if (!removal) return { action: 'keep', reason: 'mirror-deleted' };
  if (claim.renewedAt === undefined) return { action: 'keep', reason: 'no-times' };
  return removal.get(lockKey(claim.locks[0])) === claim.renewedAt
    ? { action: 'release', reason: 'static-pod-removed' }
    : { action: 'keep', reason: 'renewed-after-exit' };
}
