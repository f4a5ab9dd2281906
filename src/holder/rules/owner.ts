/**
 * Decides whose lock it is. The controller, the Lease webhook and `status` all ask `whoseLock`.
 *
 * It names at most one pod: one that the lock points to (claim.ts), that may write the lock, and that has no rival. A
 * rival is another live pod that could have chosen the same holder string. It sees only the pods that the caller
 * passes, so before a fence or a release the caller must search for rivals (`needsRivalSearch`). It does not say that
 * the lock may be freed. That is decided in handover/rules.
 */
import type { Settings } from '../../model/enrolment/settings.ts';
import { historiesOf, mayBeAlive } from '../../model/container-runs.ts';
import type { Election, LockKind } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isMirror, serviceAccountOf } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { parseTime } from '../../model/time.ts';
import { type Claim, claimOf, isOwned } from './claim.ts';
import { nameWithin, namesOfPod } from '../../model/locks/identity.ts';

export interface PodInView {
  pod: Pod;
  /** Without settings the pod is not enrolled. It then owns nothing, but may be another's rival. */
  settings?: Settings;
  /** Set once the pod has left the API. One that vanished while it ran may still run. */
  goneAt?: number;
}

export interface View {
  pods: PodInView[];
  /** The kinds of lock that can be read in the lock's namespace. */
  visible: LockKind[];
  /** Whether the pod's service account may write the lock. It is asked only of `contenders`. */
  mayWrite: (pod: Pod) => boolean;
}

/** `claims` are those of all enrolled pods that the stamp or the holder string points to, the owner among them. */
export type Ownership = ({ type: 'owned'; claim: Claim } | { type: 'unowned'; finding: Finding }) & {
  claims: Claim[];
};

export function whoseLock(election: Election, view: View): Ownership {
  const judged = view.pods.flatMap(({ pod, settings }) => {
    const claim = settings && claimOf({ pod, settings }, election, view.visible);
    return claim ? [{ ...claim, refusals: [...claim.refusals, ...checkRightsAndRivals(claim, view)] }] : [];
  });
  // Several pass only if all but one have ended, as a StatefulSet's earlier pods have.
  const [owner, ...earlier] = judged.filter(isOwned).sort((a, b) => endOf(b.pod) - endOf(a.pod));
  const claims = judged.map((each): Claim =>
    earlier.includes(each) ? { ...each, refusals: [{ reason: 'earlier-pod' }] } : each,
  );
  return owner
    ? { type: 'owned', claim: owner, claims }
    : { type: 'unowned', finding: claims[0]?.refusals[0] ?? whyUnowned(election), claims };
}

export function claimBy({ claims }: Ownership, podUid: string): Claim | undefined {
  return claims.find(({ pod }) => pod.metadata.uid === podUid);
}

/** The pods whose rights `whoseLock` may ask for. */
export function contenders(election: Election, pods: PodInView[]): Pod[] {
  return pods
    .map(({ pod }) => pod)
    .filter((pod) =>
      election.some((lock) => lock.stamp?.writer === pod.metadata.uid || nameWithin(lock.holder, pod)),
    );
}

/** A stamp does not rule out a rival: a pod with the same holder string also renews, and the webhook may miss it. */
export function needsRivalSearch({ uniqueness }: Claim): boolean {
  return uniqueness !== 'random';
}

function whyUnowned(election: Election): Finding {
  const protection = election.find((lock) => lock.protection)?.protection;
  if (protection) return { reason: 'protected-lock', detail: protection };
  return { reason: election.every(({ holder }) => holder === '') ? 'lock-free' : 'no-pod' };
}

function checkRightsAndRivals(claim: Claim, view: View): Finding[] {
  const { pod, refusals } = claim;
  if (!view.mayWrite(pod)) return [{ reason: 'access-denied', detail: serviceAccountOf(pod) }];
  if (refusals.length > 0 || (claim.knownBy === 'stamp' && !needsRivalSearch(claim))) return [];
  const rival = view.pods.find((other) => isRival(other, claim, view))?.pod.metadata;
  return rival ? [{ reason: 'rival-pod', detail: `${rival.namespace}/${rival.name}` }] : [];
}

function isRival(other: PodInView, claim: Claim, view: View): boolean {
  const { pod, goneAt } = other;
  // A deleted mirror pod is no rival: if its processes still run, the kubelet makes a new one, which is.
  const alive = mayBeAlive(pod) && !(isMirror(pod) && goneAt !== undefined);
  const isOther = pod.metadata.uid !== claim.pod.metadata.uid;
  return isOther && alive && !cameLater(pod, claim) && couldHold(other, claim, view);
}

function couldHold({ pod, settings }: PodInView, claim: Claim, view: View): boolean {
  const hasName = claim.name !== undefined && namesOfPod(pod).has(claim.name);
  // A static pod has no service account to review, so it is a rival only if a target of the install covers it.
  if (isMirror(pod)) {
    if (settings === claim.settings) return pod.spec.nodeName === claim.pod.spec.nodeName;
    return (
      settings !== undefined && claimOf({ pod, settings }, claim.locks, view.visible)?.refusals.length === 0
    );
  }
  const sameAccount =
    pod.metadata.namespace === claim.pod.metadata.namespace &&
    serviceAccountOf(pod) === serviceAccountOf(claim.pod);
  // A holder string with none of the pod's names in it may be the same in every replica.
  if (sameAccount) return hasName || claim.name === undefined;
  // The install has named a static pod's locks, so an agent on its node that may write any Lease does not count.
  if (isMirror(claim.pod) && !settings) return false;
  // A pod without the rights cannot be the holder. If it counted, anyone could block a handoff by copying a name.
  return hasName && view.mayWrite(pod);
}

/**
 * Whether the pod is too young to have written a holder string that is new for each process. Creation and start time
 * must agree, since they come from different clocks. A mirror pod can be younger than its processes.
 */
function cameLater(pod: Pod, { recurs, uniqueness, acquiredAt, renewedAt }: Claim): boolean {
  const written = (uniqueness === 'shared' ? renewedAt : acquiredAt) ?? Infinity;
  const created = parseTime(pod.metadata.creationTimestamp) ?? -Infinity;
  return (
    !recurs && !isMirror(pod) && Math.min(created, parseTime(pod.status?.startTime) ?? created) > written
  );
}

function endOf(pod: Pod): number {
  if (mayBeAlive(pod)) return Number.MAX_SAFE_INTEGER;
  return Math.max(0, ...historiesOf(pod).flatMap(({ ended }) => ended.map((run) => run.finishedAt)));
}
