/** Whether a leader that is being deleted may stay on and offer its locks. */
import { MAX_FENCED_LOCKS, type LeaderWait } from '../../model/records.ts';
import { whyNotBeforeStop } from './leader.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { clearFor, type Lock } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { hookSeconds, isDeleting, leadOf, waitOf } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import { parseTime } from '../../model/time.ts';

/** The field managers of libraries that step down, or stop and start again, when they read a blank holder. */
const STEP_DOWN = /^(kubert|fabric8-kubernetes-client|Kubernetes Java Client)$/i;

/**
 * Whether the elector takes a blank lock back and works on, as client-go does. The Rust libraries, which do not, have
 * field managers of the app's choosing, but they alone acquire by server-side apply. For any other, the controller
 * withdraws the offer when the first retake is overdue.
 */
export function suitsOffer(lock: Lock): boolean {
  return !lock.applied && !STEP_DOWN.test(lock.writer ?? '') && clearFor(lock, undefined) === 'blank';
}

/** `claims` are all those of one pod. It offers every lock or none. */
export function whyNoOffer(claims: Claim[]): Reason | undefined {
  if (claims.length > MAX_FENCED_LOCKS) return 'too-many-locks';
  const suits = claims.every(({ locks, settings }) => settings.clear !== 'remove' && locks.every(suitsOffer));
  return claims.map(whyNotBeforeStop).find(Boolean) ?? (suits ? undefined : 'elector-unsuited');
}

export interface WaitFacts {
  gateInPlace: boolean;
  /** Why a wait would serve nothing. It matters only once the pod is being deleted. */
  pointless?: Finding;
  now: number;
}

/** The fields of the pod's Leader that tell its shim whether to wait. There are none if its hook has no `--wait`. */
export function planWait(claims: Claim[], { gateInPlace, pointless, now }: WaitFacts): LeaderWait {
  const [claim] = claims;
  if (!claim || waitOf(claim.pod.spec) === undefined || claim.settings.mode === 'observe') return {};
  const declined = (waitReason: Reason): LeaderWait => ({ wait: 'declined', waitReason });
  const obstacle = whyNoOffer(claims) ?? (gateInPlace ? undefined : 'gate-missing');
  if (obstacle) return declined(obstacle);
  if (!isDeleting(claim.pod)) return { wait: 'possible' };

  const { startedAt, endsAt } = waitWindow(claim.pod);
  if (endsAt <= now) return declined(endsAt <= startedAt ? 'grace-shortened' : 'wait-over');
  if (pointless) return declined(pointless.reason);
  return { wait: 'granted', waitUntil: new Date(endsAt).toISOString() };
}

/** A drain may give a shorter grace period than the spec's. The app keeps all of its own, and the wait gets the rest. */
export function waitWindow({ metadata, spec }: Pod): { startedAt: number; endsAt: number } {
  const killedAt = parseTime(metadata.deletionTimestamp) ?? 0;
  const startedAt = killedAt - (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  const lead = leadOf(spec);
  const graceMs = ((lead && hookSeconds(lead, 'grace')) ?? Infinity) * 1000;
  return { startedAt, endsAt: Math.min(startedAt + (waitOf(spec) ?? 0) * 1000, killedAt - graceMs) };
}
