/** Release after exit. Rights and rivals are the caller's to check, since they take reads of their own. */
import type { Claim } from '../holder/claim.ts';
import type { Pod } from '../objects.ts';
import { isDeleting, isFinished, isMirror } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { type Death, evidenceOfDeath, resumedAfter } from './evidence.ts';
import type { Sighting } from './sighting.ts';
import { decideRemoval } from './static-pod.ts';
import type { Verdict } from './verdict.ts';

/** The kubelet restarts a container at once the first time, and then backs off for 10 s or more. */
const RESTART_WAIT_MS = 2000;

/** The field manager of a library that resumes leading without a write, so that no guard would notice it. */
const RESUMES_SILENTLY = 'kubert';

/** Of the common ones, OpenShift's 26 s is the longest. */
const LONGEST_RETRY_PERIOD_MS = 30_000;

/** An older ending is not reported again by a controller that has just started. */
const NEWS_MS = 60_000;

/** Undefined while there is nothing to decide. */
export function decideExit(claim: Claim, sighting: Sighting, now: number): Verdict | undefined {
  const verdict = judge(claim, sighting, now);
  if (verdict?.action === 'release' && claim.obstacle) return { action: 'keep', ...claim.obstacle };
  // The containers of a deleted pod end one by one, and the kubelet's last word is still to come.
  const unfinished = isDeleting(claim.pod) && !isFinished(claim.pod) && sighting.goneAt === undefined;
  return verdict?.action === 'keep' && unfinished ? undefined : verdict;
}

function judge(claim: Claim, sighting: Sighting, now: number): Verdict | undefined {
  const evidence = evidenceOfDeath(claim);
  if (evidence && !('reason' in evidence)) return afterDeath(claim, evidence, now - sighting.runsChangedAt);
  if (sighting.goneAt !== undefined && isMirror(claim.pod)) return decideRemoval(claim, sighting, now);
  if (evidence) {
    const ms = doubtEndsAt(claim, sighting, evidence) - now;
    return ms > 0
      ? { action: 'wait', ms: Math.min(ms, LONGEST_RETRY_PERIOD_MS) }
      : { action: 'keep', ...evidence };
  }

  if (now - (resumedAfter(claim) ?? -Infinity) < NEWS_MS)
    return { action: 'keep', reason: 'renewed-after-exit' };
  return sighting.goneAt === undefined ? undefined : { action: 'keep', reason: 'no-termination' };
}

/** The next status, or the next renewal, may show that the leader never ended and there is nothing to report. */
function doubtEndsAt(
  { locks, renewedAt = 0 }: Claim,
  { runsChangedAt }: Sighting,
  { reason }: Finding,
): number {
  if (reason === 'next-run') return runsChangedAt + RESTART_WAIT_MS;
  const halfTheLease = (locks[0].durationSeconds ?? 0) * 500;
  return reason === 'container-running' ? renewedAt + Math.min(halfTheLease, LONGEST_RETRY_PERIOD_MS) : 0;
}

function afterDeath({ pod, settings, recurs, locks }: Claim, death: Death, deadForMs: number): Verdict {
  const stopped = wasStopped(pod);
  if (!stopped && settings.onCrash === 'keep') return { action: 'keep', reason: 'on-crash-keep' };
  // Under the same holder string the next run resumes by itself, sooner than a standby would poll.
  if (recurs && death.mayRestart) {
    if (locks[0].writer === RESUMES_SILENTLY) return { action: 'keep', reason: 'next-run' };
    if (deadForMs < RESTART_WAIT_MS) return { action: 'wait', ms: RESTART_WAIT_MS - deadForMs };
  }
  return { action: 'release', reason: stopped ? 'exited' : 'crashed' };
}

/** Deleted, evicted by the kubelet, or done with its work. */
function wasStopped(pod: Pod): boolean {
  const evicted = pod.status?.conditions?.some((c) => c.type === 'DisruptionTarget' && c.status === 'True');
  return isDeleting(pod) || evicted === true || pod.status?.phase === 'Succeeded';
}
