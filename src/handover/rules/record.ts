/**
 * Keeps the pod's Leader in step with the facts. A Leader may still be out of date, so it allows no release by itself:
 * the shim also needs proof of the fence, which is decided anew on its mark.
 */
import { isOwned } from '../../holder/rules/claim.ts';
import { saidToActOutside } from '../../model/enrolment/enrol.ts';
import type { Phase } from '../../model/phase.ts';
import { isDeleting, isFinished } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import type { LeaderSpec, LeaderWait } from '../../model/records.ts';
import { type Action, lookAgain, report } from './actions.ts';
import type { Facts } from './facts.ts';
import { isSameLeader, planLeader, whyFenceIncomplete } from './leader.ts';
import { withLongerGrace } from './longer-grace.ts';
import { whyOfferEnded } from './offer.ts';
import { whyWaitIsPointless } from './successor.ts';
import { planWait } from './wait.ts';
import { markFor, whyContested } from './mark.ts';
import { mayBeAlive } from '../../model/container-runs.ts';

/** A waiting pod's workload and node are not watched, so a change shows only when they are read again. */
export const RECHECK_SUCCESSORS_MS = 2000;
/** How long a write that no shim waits for is put off. Most phases pass sooner, and a node's drain has no time for them. */
const PUT_OFF_MS = 5000;
const REVIEW_AGAIN_MS = 5000;

/** Once a pod that is being deleted has been told one of these, it never gets to wait. Two replicas could differ on them. */
const FINAL: Reason[] = ['webhook-away', 'gate-missing', 'offer-ended', 'retake-overdue', 'wait-over'];

export function isDeclinedForGood(stored: LeaderSpec | undefined): boolean {
  return stored?.phase !== 'leading' && FINAL.some((reason) => reason === stored?.waitReason);
}

export function planOf(facts: Facts): LeaderSpec | undefined {
  const spec = planLeader(facts.claims.filter(isOwned), facts.install.hasFence);
  return spec && { ...spec, ...waitOf(facts) };
}

function waitOf(facts: Facts): LeaderWait {
  const { enrolled, leader, successors, install, now } = facts;
  if (!enrolled || enrolled.goneAt !== undefined) return {};
  const { wait, waitUntil, waitReason } = leader?.spec ?? {};
  // Once the pod has ended, or its shim has gone on to the fence, there is no wait left to decide on.
  const hasMovedOn =
    facts.offers.length === 0 && (!mayBeAlive(enrolled.pod) || markFor('fence', facts.claims));
  if (
    hasMovedOn ||
    facts.stoppedAt !== undefined ||
    (isDeleting(enrolled.pod) && isDeclinedForGood(leader?.spec))
  )
    return { wait, waitUntil, waitReason };

  const ended = whyOfferEnded(facts);
  const pointless = ended ? { reason: ended } : successors && whyWaitIsPointless(enrolled.pod, successors);
  return planWait(facts.claims.filter(isOwned), {
    gateInPlace: install.gateInPlace,
    pointless,
    now: now.wall,
  });
}

export function recordLeader(facts: Facts, plan: LeaderSpec | undefined, phase: Phase | undefined): Action[] {
  const { enrolled, stoppedAt } = facts;
  // The shim has read its locks. If the contested one left the Leader now, the next look would fence, and the shim free it.
  if (markFor('fence', facts.claims) && whyContested(facts)) return [];
  const present = enrolled?.goneAt === undefined ? enrolled : undefined;
  const stop = stoppedAt === undefined ? undefined : true;
  const shown = present && plan && { ...plan, stop, phase: shownPhase(facts, plan, phase) };
  const spec = withLongerGrace(shown, present?.pod);
  const actions = shown ? [...reportOnWait(facts, shown), ...reportOnFence(facts, shown)] : [];
  return [...actions, ...whenDue(facts, spec, phase)];
}

function whenDue(facts: Facts, spec: LeaderSpec | undefined, phase: Phase | undefined): Action[] {
  const stored = facts.leader?.spec;
  const isSame = isSameLeader(spec, stored);
  if (isSame && spec?.phase === stored?.phase) return [];
  const inMs = isSame ? phaseDueInMs(facts, spec, phase) : changeDueInMs(facts, spec);
  return [inMs > 0 ? lookAgain(inMs) : { type: 'record', spec }];
}

/** The shim is waiting to read `offered`. */
function phaseDueInMs(facts: Facts, spec: LeaderSpec | undefined, phase: Phase | undefined): number {
  return spec?.phase === 'offered' ? 0 : PUT_OFF_MS - lastedMs(facts, phase);
}

/** The shim of a fenced pod that does not wait has returned, or is about to. */
function changeDueInMs({ fencedAt, leader, now }: Facts, spec: LeaderSpec | undefined): number {
  const isDone = !spec && fencedAt !== undefined && leader?.spec.wait === undefined;
  return isDone ? fencedAt + PUT_OFF_MS - now.monotonic : 0;
}

function lastedMs({ last, now }: Facts, phase: Phase | undefined): number {
  return last && last.phase === phase ? now.monotonic - last.since : 0;
}

/** Both replicas must come to the same. So a bid, which only one of them holds, does not show. */
function shownPhase({ claims }: Facts, plan: LeaderSpec, phase: Phase | undefined): Phase | undefined {
  if (phase !== 'offered' && phase !== 'asked') return phase;
  const isWhole = claims.filter(isOwned).every(({ locks }) => locks[0].offer === 'open');
  return isWhole && plan.wait === 'granted' ? 'offered' : 'stopping';
}

function reportOnWait({ claims }: Facts, { wait, waitReason, stop }: LeaderSpec): Action[] {
  const claim = claims.find(isOwned);
  if (!claim || stop || isFinished(claim.pod)) return [];
  if (wait === 'granted') return [lookAgain(RECHECK_SUCCESSORS_MS)];
  const finding = { reason: waitReason } as Finding;
  return wait === 'declined' && isDeleting(claim.pod) ? [report('not-waiting', claim, finding)] : [];
}

/** Nobody sees admission's warning for a workload's pod. */
function reportOnFence({ claims }: Facts, { reason }: LeaderSpec): Action[] {
  const owned = claims.filter(isOwned);
  const [claim, finding] = [owned[0], reason === undefined ? undefined : whyFenceIncomplete(owned)];
  if (!claim || !finding || finding.reason !== reason) return [];
  if (finding.reason === 'review-failed') return [lookAgain(REVIEW_AGAIN_MS)];
  return saidToActOutside(claim.pod, claim.settings) ? [] : [report('fence-incomplete', claim, finding)];
}
