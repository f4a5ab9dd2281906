/**
 * Decides whether a lock may be freed after its holder's exit. The answer is `release` only if the pod owns the lock
 * (holder/rules/owner.ts), its last writer has ended (evidence.ts, or `decideRemoval` for a static pod), and no
 * restarted container can have taken its place. This needs no fence, but it trusts the kubelet's reports. It does not
 * guarantee a release: when in doubt, the lock is left to expire.
 */
import type { Claim } from '../../holder/rules/claim.ts';
import { lockKey } from '../../model/locks/lock.ts';
import { overdueAt } from '../../model/locks/renewals.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isDeleting, isFinished, isMirror } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { type Termination, findTermination, resumedAfter } from './evidence.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import { type Instant, toMonotonic } from '../../model/time.ts';
import { type Action, lookAgain, release, report } from './actions.ts';
import type { Facts } from './facts.ts';

export type Verdict = ({ action: 'release' | 'keep' } & Finding) | { action: 'wait'; ms: number };

/** The kubelet restarts a container at once the first time, and then backs off for 10 s or more. */
const RESTART_WAIT_MS = 2000;
/** The longest retry period of a common elector is OpenShift's 26 s. */
const LONGEST_RETRY_PERIOD_MS = 30_000;
/** A kubelet that is in touch reports an exit within a second or two. */
const LATE_REPORT_MS = 5000;
/** Linux waits at most this long before it retransmits a TCP packet. */
const LONGEST_BACKOFF_MS = 120_000;
/** An older exit is not reported, or a controller that has just started would repeat old Events. */
const REPORT_WITHIN_MS = 60_000;
/** For how long a static pod's lock must go unrenewed after its mirror pod is gone. */
const STATIC_POD_QUIET_MS = 3000;

export function releaseAfterExit({ enrolled, claims, now }: Facts): Action[] {
  return claims.flatMap((claim): Action[] => {
    const verdict = enrolled && decideFor(claim, enrolled, now);
    if (!verdict) return [];
    if (verdict.action === 'wait') return [lookAgain(verdict.ms)];
    if (verdict.action === 'keep') return [report('not-released', claim, verdict)];
    return [release(claim, verdict.reason)];
  });
}

/** Decides for any pod that the lock points to, owner or not. Undefined means nothing to do or to report. */
export function decideFor(claim: Claim, enrolled: EnrolledPod, now: Instant): Verdict | undefined {
  const [refusal, ...more] = claim.refusals;
  if (refusal && (more.length > 0 || !isWorthReporting(refusal, claim))) return undefined;
  const verdict = decideExit(claim, enrolled, now);
  if (!refusal || verdict?.action === 'wait') return verdict;
  if (verdict?.action === 'release') return { action: 'keep', ...refusal };
  // If the evidence also says to keep the lock, report its reason, which is more precise than `rival-pod`.
  return refusal.reason === 'rival-pod' ? verdict : undefined;
}

/** A lock that is unrelated to the pod gets no Event. One that only lacks `locks` gets one when the pod ends. */
function isWorthReporting({ reason }: Finding, { pod, settings }: Claim): boolean {
  if (reason === 'shared-name' || reason === 'other-namespace') return !settings.locks && isFinished(pod);
  return reason === 'rival-pod' || reason === 'access-denied' || reason === 'shared-holder';
}

/** Decides for the pod that `whoseLock` found to own the lock. Undefined means nothing to decide yet. */
export function decideExit(claim: Claim, enrolled: EnrolledPod, now: Instant): Verdict | undefined {
  const verdict = decideByEvidence(claim, enrolled, now);
  if (verdict?.action === 'release' && claim.obstacle) return { action: 'keep', ...claim.obstacle };
  // A deleted pod's containers end one by one, so a `keep` is not reported before the pod's final status.
  const unfinished = isDeleting(claim.pod) && !isFinished(claim.pod) && enrolled.goneAt === undefined;
  return verdict?.action === 'keep' && unfinished ? undefined : verdict;
}

function decideByEvidence(claim: Claim, enrolled: EnrolledPod, now: Instant): Verdict | undefined {
  const evidence = findTermination(claim);
  if (evidence?.type === 'found') return decideAfterTermination(claim, evidence.value, enrolled, now);
  if (enrolled.goneAt !== undefined && isMirror(claim.pod)) return decideRemoval(claim, enrolled, now);
  if (evidence) {
    const ms = reportAt(claim, enrolled, evidence.finding, now) - now.monotonic;
    return ms > 0 ? waitFor(ms) : { action: 'keep', ...evidence.finding };
  }

  if (now.wall - (resumedAfter(claim) ?? -Infinity) < REPORT_WITHIN_MS)
    return { action: 'keep', reason: 'renewed-after-exit' };
  return enrolled.goneAt === undefined ? undefined : { action: 'keep', reason: 'no-termination' };
}

/** A doubt is reported only after the next status or renewal is due, which may show that the leader still runs. */
function reportAt(claim: Claim, { runsChangedAt }: EnrolledPod, { reason }: Finding, now: Instant): number {
  const { locks, renewedAt = 0 } = claim;
  if (reason === 'next-run') return runsChangedAt + RESTART_WAIT_MS;
  const halfTheLease = (locks[0].durationSeconds ?? 0) * 500;
  const nextRenewal = toMonotonic(renewedAt, now) + Math.min(halfTheLease, LONGEST_RETRY_PERIOD_MS);
  return reason === 'container-running' ? nextRenewal : 0;
}

function decideAfterTermination(
  claim: Claim,
  end: Termination,
  enrolled: EnrolledPod,
  now: Instant,
): Verdict {
  const stopped = wasStopped(claim.pod);
  if (!stopped && claim.settings.onCrash === 'keep') return { action: 'keep', reason: 'on-crash-keep' };
  const interval = silenceNeeded(claim, end);
  if (interval !== 'none') {
    const { renewals } = claim.locks[0];
    const intervalMs = renewals?.[interval];
    if (!renewals || intervalMs === undefined) return { action: 'keep', reason: 'next-run' };
    // A restarted container with the same holder string leads again sooner than a standby would, so give it time.
    const restartsBy = claim.recurs && end.mayRestart ? enrolled.runsChangedAt + RESTART_WAIT_MS : 0;
    const ms = Math.max(overdueAt(renewals, intervalMs), restartsBy) - now.monotonic;
    if (ms > 0) return waitFor(ms);
  }
  const ms = delayedWritesEndAt(claim, end.finishedAt, enrolled.runsChangedAt, now) - now.monotonic;
  if (ms > 0) return waitFor(ms);
  return { action: 'release', reason: stopped ? 'exited' : 'crashed' };
}

/**
 * An exit that is reported late may come from a node that was cut off. A write of the dead process can then still sit
 * in its socket, and land after the successor's, for as long as the pod has a network. The kernel doubles its pause
 * between retransmissions, so the next one comes before the outage has lasted twice as long.
 */
export function delayedWritesEndAt(
  claim: Claim,
  finishedAt: number,
  runsChangedAt: number,
  now: Instant,
): number {
  const { pod, locks } = claim;
  const renewedAt = toMonotonic(claim.renewedAt ?? finishedAt, now);
  // A node whose clock is behind looks late too. When the renewal was seen cannot tell the two apart: it may have been
  // delayed as well, or this replica may have just started.
  const isLate = runsChangedAt - toMonotonic(finishedAt, now) > LATE_REPORT_MS;
  const hasNetwork = !isFinished(pod) || pod.spec.hostNetwork;
  const silenceMs = runsChangedAt - Math.min(renewedAt, locks[0].renewals?.seenAt ?? renewedAt);
  return isLate && hasNetwork ? runsChangedAt + Math.min(silenceMs * 1.2, LONGEST_BACKOFF_MS) : 0;
}

/**
 * Which interval must pass without a renewal before the release. A restarted container that no status shows yet may
 * find its own holder string in the lock and lead without writing, as kubert does. It shows itself at its first
 * renewal, within the shortest interval seen. If the last write may already be its own, a whole period must pass.
 */
function silenceNeeded(claim: Claim, end: Termination): 'none' | 'shortestMs' | 'periodMs' {
  const { recurs, mayRecur, uniqueness, renewedAt = 0, locks, pod } = claim;
  const isShared = uniqueness !== 'random';
  // If the sidecar is the elector after all, its next renewal shows that.
  if (end.besideSidecar) return 'periodMs';
  // The writer may be a process of the same name outside the cluster. Static pods are exempt: their locks are listed.
  if (isShared && !isMirror(pod) && locks.some(({ stamp }) => stamp?.type === 'not-a-pod')) return 'periodMs';
  if (end.mayRestart && (recurs || mayRecur)) return renewedAt >= end.finishedAt ? 'periodMs' : 'shortestMs';
  // A name that is not random also comes back with the pod's replacement.
  return recurs && isShared ? 'shortestMs' : 'none';
}

function waitFor(ms: number): Verdict {
  return { action: 'wait', ms: Math.min(ms, LONGEST_RETRY_PERIOD_MS) };
}

/** Whether the pod was deleted, evicted or completed, as opposed to a crash. */
export function wasStopped(pod: Pod): boolean {
  return isDeleting(pod) || isEvicted(pod) || pod.status?.phase === 'Succeeded';
}

export function isEvicted(pod: Pod): boolean {
  return pod.status?.conditions?.some((c) => c.type === 'DisruptionTarget' && c.status === 'True') === true;
}

/**
 * Whether this deletion of a mirror pod means that the static pod has ended. It does not if somebody else began the
 * deletion: the node then completes it, and makes a new mirror pod for the same processes.
 */
export function isRemovalByNode(pod: Pod, username: string): boolean {
  const byItsNode = username === `system:node:${pod.spec.nodeName ?? ''}`;
  return isMirror(pod) && byItsNode && pod.status?.phase === 'Running' && !isDeleting(pod);
}

/** The kubelet may delete a mirror pod without reporting a termination. This weakest evidence stands in for one. */
function decideRemoval(claim: Claim, enrolled: EnrolledPod, now: Instant): Verdict {
  const { goneAt = Infinity, renewalsAtRemoval: removal } = enrolled;
  // Only one replica sees the deletion in admission. The other waits longer, so as not to report a `keep` too soon.
  const ms = goneAt + (removal ? STATIC_POD_QUIET_MS : 2 * STATIC_POD_QUIET_MS) - now.monotonic;
  if (ms > 0) return { action: 'wait', ms };
  if (!removal) return { action: 'keep', reason: 'mirror-deleted' };
  if (claim.renewedAt === undefined) return { action: 'keep', reason: 'no-times' };
  return removal.get(lockKey(claim.locks[0])) === claim.renewedAt
    ? { action: 'release', reason: 'static-pod-removed' }
    : { action: 'keep', reason: 'renewed-after-exit' };
}
