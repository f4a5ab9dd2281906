/**
 * A leader on a lost node. With one replica, the lock is not what takes the time: Kubernetes replaces the pod only about
 * 350 s after its node fell silent. Once the lock has expired, this deletes the pod, fences it, and frees the lock.
 * A leader that still renews any lock is never touched, whatever has become of its kubelet.
 */
import type { Claim } from '../../holder/rules/claim.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import { expiresAt, renewalDueAt } from '../../model/locks/renewals.ts';
import { isDeleting, isFinished, waitOf } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { isBeyondStrangers, whyNotReplaced } from '../../model/replacement.ts';
import { PROOF_MS, REPLACE_EVERY_MS } from '../../model/timings.ts';
import { type Action, lookAgain, release, report } from './actions.ts';
import { expiring, isOverdue } from './expiry.ts';
import type { Facts, Silence } from './facts.ts';
import { isLost, missedAt, USUAL_PERIOD_MS } from './heartbeats.ts';
import { longestDrainMs } from './longer-grace.ts';
import { drainEndsAt } from './offer.ts';

/** After an outage nodes come back unevenly, and the slowest looks lost. */
const UNBROKEN_CONTACT_MS = 60_000;
/** Nothing is done on a list of heartbeats that is older. */
const FRESH_MS = 3000;
/** The lists grow rarer for a leader that hangs on a healthy node. */
const LONGEST_PAUSE_MS = 60_000;
const BETWEEN_LISTS_MS = missedAt({ resourceVersion: '', seenAt: 0, periodMs: USUAL_PERIOD_MS });

/** The pod, and its locks that are about to expire or have. */
interface Stranded extends Silence {
  enrolled: EnrolledPod;
  node: string;
  claims: Claim[];
}

export function replaceStranded(facts: Facts): Action[] {
  const { enrolled, silence } = facts;
  const now = facts.now.monotonic;
  const claims = expiring(facts);
  const node = enrolled?.pod.spec.nodeName;
  if (!enrolled || !node || !silence?.mayReplace || silence.inContactSince === undefined) return [];
  if (claims.length === 0) return [];
  if (!facts.claims.every((claim) => isOverdue(claim, now))) return [];

  const stranded = { ...silence, enrolled, node, claims };
  const dueAt = Math.max(
    Math.min(...claims.map((claim) => freeAt(claim, stranded))),
    silence.inContactSince + UNBROKEN_CONTACT_MS,
    drainEndsAt(facts),
    needsReplacement(stranded) ? (silence.lastReplacedAt ?? -Infinity) + REPLACE_EVERY_MS : 0,
  );
  const listInMs = nextListAt(stranded, dueAt, now) - now;
  if (listInMs <= 0) return [{ type: 'list-heartbeats' }];
  return [...(isFoundLost(stranded, dueAt, now) ? nextStep(stranded, facts) : []), lookAgain(listInMs)];
}

function isFoundLost({ heartbeats, node, claims }: Stranded, dueAt: number, now: number): boolean {
  if (!heartbeats || heartbeats.listedAt < Math.max(dueAt, now - FRESH_MS)) return false;
  return isLost(heartbeats, node, overdueSince(claims, now));
}

/** It takes two lists to see that a heartbeat is missed. The first is timed so that the second is there when it is due. */
function nextListAt({ heartbeats, node, claims }: Stranded, dueAt: number, now: number): number {
  const firstAt = Math.max(dueAt - BETWEEN_LISTS_MS, overdueSince(claims, now));
  if (!heartbeats || heartbeats.listedAt < firstAt) return firstAt;
  const { listedAt, byNode } = heartbeats;
  const own = byNode.get(node);
  const secondAt = Math.max(dueAt, own ? missedAt(own) : 0);
  const pauseMs = Math.min(Math.max(listedAt - dueAt, FRESH_MS), LONGEST_PAUSE_MS);
  return listedAt < dueAt + BETWEEN_LISTS_MS && listedAt < secondAt
    ? secondAt
    : Math.max(secondAt, listedAt + pauseMs);
}

function overdueSince(claims: Claim[], now: number): number {
  return Math.max(...claims.flatMap(({ locks }) => locks.map((lock) => renewalDueAt(lock, now))));
}

/** A pod that was deleted before its lock expired may have stopped renewing at SIGTERM, and be draining. */
function freeAt({ locks, pod }: Claim, { deletedAt = Infinity }: Silence): number {
  return expiresAt(locks) + (deletedAt < expiresAt(locks) ? longestDrainMs(pod) : 0);
}

/** One step at each look: the deletion, then the fence, then the release. */
function nextStep(stranded: Stranded, facts: Facts): Action[] {
  const { enrolled, claims } = stranded;
  const { install, fencedAt, failedFence, now } = facts;
  const [claim] = claims;
  if (claim && needsReplacement(stranded)) return [{ type: 'replace', claim }];

  // The kernel of a cut-off node resends old writes when it is back, and only a deleted pod can be fenced against that.
  // Any other keeps its locks. A standby takes them by itself.
  if (!isDeleting(enrolled.pod)) {
    const obstacle = isAlone(stranded) ? obstacleOf(stranded) : undefined;
    return claim && obstacle ? [report('not-replaced', claim, obstacle)] : [];
  }
  const canFence = enrolled.goneAt === undefined && install.fenceInPlace;
  if (canFence && enrolled.settings.mode !== 'observe' && fencedAt === undefined && !failedFence)
    return [{ type: 'fence', claims, deadline: now.monotonic + PROOF_MS, bids: [] }];

  // The replacement would soon take the expired locks itself, so they are freed even if the fence has failed.
  return claims.map((each) => {
    const inMs = freeAt(each, stranded) - now.monotonic;
    return inMs > 0 ? lookAgain(inMs) : release(each, 'node-lost');
  });
}

/** Anybody can name a pod in a Lease of their own. Only a stamp shows that the pod has led. */
function needsReplacement(stranded: Stranded): boolean {
  return isAlone(stranded) && stranded.claims.some(isStamped) && !obstacleOf(stranded);
}

function obstacleOf({ enrolled: { pod, settings }, claims }: Stranded): Finding | undefined {
  const stamped = claims.filter(isStamped).map(({ locks }) => locks[0]);
  const isElsewhere = stamped.length > 0 && !stamped.some((lock) => isBeyondStrangers(lock, pod, settings));
  return whyNotReplaced(pod) ?? (isElsewhere ? { reason: 'lock-elsewhere' } : undefined);
}

function isStamped({ knownBy }: Claim): boolean {
  return knownBy === 'stamp';
}

/** Whether it is a pod that waits, and nobody is there or on the way to take over from it. */
function isAlone({ enrolled: { pod, settings, goneAt }, node, peers }: Stranded): boolean {
  const waits =
    settings.mode === 'enabled' || (settings.mode !== 'observe' && waitOf(pod.spec) !== undefined);
  const isLeaving = isDeleting(pod) || isFinished(pod) || goneAt !== undefined;
  return waits && !isLeaving && peers.every((peer) => isFinished(peer) || peer.spec.nodeName === node);
}
