/** Whether a leader that is being deleted may stay on and offer its locks, and when such an offer must end. */
import { MAX_FENCED_LOCKS, type LeaderSpec, type LeaderWait } from '../../model/records.ts';
import { whyNotBeforeStop } from './leader.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { clearFor, type Lock } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { hookSeconds, isDeleting, leadOf, waitOf } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import { type Instant, parseTime } from '../../model/time.ts';
import { overdueAt } from '../../model/locks/renewals.ts';
import { hasLongerGrace } from './longer-grace.ts';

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
  if (pointless) return declined(pointless.reason);

  const { startedAt, endsAt } = waitWindow(claim.pod);
  if (endsAt <= now) return declined(endsAt <= startedAt ? 'grace-shortened' : 'wait-over');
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

/** A container always gets 2 s after SIGTERM, and the shim needs a moment to see the stop and to end it. */
const OVERRUN_MS = 4000;

/** How long the app may work on once it is told to stop: its own grace period, or the deletion's if that is longer. */
export function ownGraceMs(pod: Pod): number {
  const lead = leadOf(pod.spec);
  const seconds = hasLongerGrace(pod)
    ? pod.metadata.deletionGracePeriodSeconds
    : lead && hookSeconds(lead, 'grace');
  return (seconds ?? 0) * 1000 + OVERRUN_MS;
}

/** By when a leader that still works has renewed its offer. */
export function retakeDueAt({ renewals, durationSeconds = 0 }: Lock, now: number): number {
  // Until two renewals have shown the elector's retry period, assume half of the lease duration.
  return overdueAt(renewals ?? { seenAt: now }, renewals?.periodMs ?? durationSeconds * 500);
}

export type Upkeep =
  | { action: 'withdraw'; reason: Reason }
  /** The leader drains and renews no more, so the gate must stay shut for `ms` after its last renewal. */
  | { action: 'prolong'; ms: number; againInMs?: number }
  /** `ms` is when to look again. */
  | { action: 'leave'; ms?: number };

export interface OfferFacts {
  lock: Lock;
  leader: LeaderSpec | undefined;
  /** False also for a gate that is being deleted, which a finalizer keeps in force until the pod has ended. */
  gateInPlace: boolean;
  /** Set for a leader that was told to stop: when its own grace period is over. */
  drainEndsAt?: number;
  now: Instant;
}

export function decideUpkeep({ lock, leader, gateInPlace, drainEndsAt, now }: OfferFacts): Upkeep {
  const dueInMs = retakeDueAt(lock, now.monotonic) - now.monotonic;
  // A successor has asked and the pod is draining. The offer stands, so that no later try meets the drain either.
  if (drainEndsAt !== undefined) {
    return dueInMs > 0 ? { action: 'leave', ms: dueInMs } : prolong(lock, drainEndsAt, now.monotonic);
  }
  if (!gateInPlace) return { action: 'withdraw', reason: 'gate-missing' };
  if (leader?.wait !== 'granted') return { action: 'withdraw', reason: reasonOf(leader) };

  const leftMs = (parseTime(leader.waitUntil) ?? 0) - now.wall;
  if (leftMs <= 0) return { action: 'withdraw', reason: 'wait-over' };
  if (dueInMs <= 0) return { action: 'withdraw', reason: 'retake-overdue' };
  return { action: 'leave', ms: Math.min(leftMs, dueInMs) };
}

/** A step at a time, so that the gate opens soon if every replica stops meanwhile. */
const PROLONG_MS = 15_000;

function prolong({ renewals }: Lock, drainEndsAt: number, now: number): Upkeep {
  const seenAt = renewals?.seenAt ?? now;
  const stepEndsAt = seenAt + (Math.floor((now - seenAt) / PROLONG_MS) + 1) * PROLONG_MS;
  return stepEndsAt < drainEndsAt
    ? { action: 'prolong', ms: stepEndsAt - seenAt, againInMs: stepEndsAt - now }
    : { action: 'prolong', ms: drainEndsAt - seenAt };
}

export function reasonOf(leader: LeaderSpec | undefined): Reason {
  return (leader?.waitReason ?? 'offer-ended') as Reason;
}
