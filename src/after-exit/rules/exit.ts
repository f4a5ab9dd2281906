/** Release after exit: whether a lock's holder is dead for certain, and wants its lock freed then. */
import type { Claim, Suspect } from '../../holder/rules/claim.ts';
import { lockKey } from '../../objects/locks/lock.ts';
import { overdueAt } from '../../objects/locks/renewals.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { isDeleting, isFinished, isMirror } from '../../objects/pods.ts';
import type { Finding } from '../../objects/reasons/index.ts';
import { type Death, evidenceOfDeath, resumedAfter } from './evidence.ts';
import type { EnrolledPod } from '../../enrolment/rules/enrolled-pod.ts';

export type Verdict = ({ action: 'release' | 'keep' } & Finding) | { action: 'wait'; ms: number };

/** The kubelet restarts a container at once the first time, and then backs off for 10 s or more. */
const RESTART_WAIT_MS = 2000;

/** Of the common ones, OpenShift's 26 s is the longest. */
const LONGEST_RETRY_PERIOD_MS = 30_000;

/** A kubelet that is in touch reports an exit within a second or two. */
const LATE_REPORT_MS = 5000;

/** The longest that Linux waits before it sends a packet again. */
const LONGEST_BACKOFF_MS = 120_000;

/** An older ending is not reported again by a controller that has just started. */
const NEWS_MS = 60_000;

const QUIET_MS = 3000;

/** For a pod that `whoseLock` has judged. Undefined while there is nothing to do or to report. */
export function decideFor(
  { claim, refusals }: Suspect,
  enrolled: EnrolledPod,
  now: number,
): Verdict | undefined {
  const [refusal, ...more] = refusals;
  if (refusal && (more.length > 0 || !isNews(refusal, claim))) return undefined;
  const verdict = decideExit(claim, enrolled, now);
  if (!refusal || verdict?.action === 'wait') return verdict;
  if (verdict?.action === 'release') return { action: 'keep', ...refusal };
  // The evidence of exit can speak against a release too, and says more than a rival does.
  return refusal.reason === 'rival-pod' ? verdict : undefined;
}

/** A lock that is none of the pod's business earns no Event. One that only lacks a setting does, when the pod ends. */
function isNews({ reason }: Finding, { pod, settings }: Claim): boolean {
  if (reason === 'shared-name' || reason === 'other-namespace') return !settings.locks && isFinished(pod);
  return reason === 'rival-pod' || reason === 'access-denied' || reason === 'shared-holder';
}

/** For the lock's owner. Undefined while there is nothing to decide. */
export function decideExit(claim: Claim, enrolled: EnrolledPod, now: number): Verdict | undefined {
  const verdict = judge(claim, enrolled, now);
  if (verdict?.action === 'release' && claim.obstacle) return { action: 'keep', ...claim.obstacle };
  // The containers of a deleted pod end one by one, and the kubelet's last word is still to come.
  const unfinished = isDeleting(claim.pod) && !isFinished(claim.pod) && enrolled.goneAt === undefined;
  return verdict?.action === 'keep' && unfinished ? undefined : verdict;
}

function judge(claim: Claim, enrolled: EnrolledPod, now: number): Verdict | undefined {
  const evidence = evidenceOfDeath(claim);
  if (evidence?.type === 'found') return afterDeath(claim, evidence.value, enrolled, now);
  if (enrolled.goneAt !== undefined && isMirror(claim.pod)) return decideRemoval(claim, enrolled, now);
  if (evidence) {
    const ms = doubtEndsAt(claim, enrolled, evidence.finding) - now;
    return ms > 0
      ? { action: 'wait', ms: Math.min(ms, LONGEST_RETRY_PERIOD_MS) }
      : { action: 'keep', ...evidence.finding };
  }

  if (now - (resumedAfter(claim) ?? -Infinity) < NEWS_MS)
    return { action: 'keep', reason: 'renewed-after-exit' };
  return enrolled.goneAt === undefined ? undefined : { action: 'keep', reason: 'no-termination' };
}

/** The next status, or the next renewal, may show that the leader never ended and there is nothing to report. */
function doubtEndsAt(
  { locks, renewedAt = 0 }: Claim,
  { runsChangedAt }: EnrolledPod,
  { reason }: Finding,
): number {
  if (reason === 'next-run') return runsChangedAt + RESTART_WAIT_MS;
  const halfTheLease = (locks[0].durationSeconds ?? 0) * 500;
  return reason === 'container-running' ? renewedAt + Math.min(halfTheLease, LONGEST_RETRY_PERIOD_MS) : 0;
}

function afterDeath(claim: Claim, death: Death, enrolled: EnrolledPod, now: number): Verdict {
  const stopped = wasStopped(claim.pod);
  if (!stopped && claim.settings.onCrash === 'keep') return { action: 'keep', reason: 'on-crash-keep' };
  const interval = silenceNeeded(claim, death);
  if (interval !== 'none') {
    const { renewals } = claim.locks[0];
    const intervalMs = renewals?.[interval];
    if (!renewals || intervalMs === undefined) return { action: 'keep', reason: 'next-run' };
    // Under the same holder string the next run resumes by itself, sooner than a standby would poll.
    const restartsBy = claim.recurs && death.mayRestart ? enrolled.runsChangedAt + RESTART_WAIT_MS : 0;
    const ms = Math.max(overdueAt(renewals, intervalMs), restartsBy) - now;
    if (ms > 0) return { action: 'wait', ms: Math.min(ms, LONGEST_RETRY_PERIOD_MS) };
  }
  const ms = strayWritesEndAt(claim, death, enrolled) - now;
  if (ms > 0) return { action: 'wait', ms: Math.min(ms, LONGEST_RETRY_PERIOD_MS) };
  return { action: 'release', reason: stopped ? 'exited' : 'crashed' };
}

/**
 * A late report may come from a node that was cut off. What the dead process had sent is then still in its socket,
 * for as long as the pod has a network. The kernel doubles its pauses, so its next try comes before the silence has
 * lasted twice as long.
 */
function strayWritesEndAt(
  { pod, locks }: Claim,
  { finishedAt }: Death,
  { runsChangedAt }: EnrolledPod,
): number {
  const silenceMs = runsChangedAt - (locks[0].renewals?.seenAt ?? runsChangedAt);
  // Neither is enough alone: a holder may stop renewing long before it ends, and a node's clock may be behind.
  const isLate = Math.min(silenceMs, runsChangedAt - finishedAt) > LATE_REPORT_MS;
  return isLate && !isFinished(pod) ? runsChangedAt + Math.min(silenceMs * 1.2, LONGEST_BACKOFF_MS) : 0;
}

/**
 * For how long the lock must go unrenewed, because a process that no status shows may lead under its holder string.
 *
 * A next run may do so without a write, as kubert does, until the lock is due for renewal. That is no later than the
 * shortest interval at which the holder was seen to write. If the last write may be that process's own, a whole
 * period must pass.
 */
function silenceNeeded(claim: Claim, { mayRestart, finishedAt }: Death): 'none' | 'shortestMs' | 'periodMs' {
  const { recurs, mayRecur, uniqueness, renewedAt = 0, locks, pod } = claim;
  const isShared = uniqueness !== 'random';
  // The writer may be a namesake outside the cluster. A static pod's lock was named by the installer.
  if (isShared && !isMirror(pod) && locks.some(({ stamp }) => stamp?.type === 'not-a-pod')) return 'periodMs';
  if (mayRestart && (recurs || mayRecur)) return renewedAt >= finishedAt ? 'periodMs' : 'shortestMs';
  // A name that is not random also comes back with the pod's replacement.
  return recurs && isShared ? 'shortestMs' : 'none';
}

/** Deleted, evicted by the kubelet, or done with its work. */
function wasStopped(pod: Pod): boolean {
  return isDeleting(pod) || isEvicted(pod) || pod.status?.phase === 'Succeeded';
}

export function isEvicted(pod: Pod): boolean {
  return pod.status?.conditions?.some((c) => c.type === 'DisruptionTarget' && c.status === 'True') === true;
}

/**
 * Whether this deletion says that the static pod has ended. A node also deletes a mirror that somebody else
 * began to delete, and then makes a new one for the same processes.
 */
export function isRemovalByNode(pod: Pod, username: string): boolean {
  const byItsNode = username === `system:node:${pod.spec.nodeName ?? ''}`;
  return isMirror(pod) && byItsNode && pod.status?.phase === 'Running' && !isDeleting(pod);
}

/** For a mirror pod that is gone. */
function decideRemoval(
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
