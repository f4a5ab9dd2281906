/**
 * The handover of one leading pod, as a pure function: from the facts to the phase, the next actions, and when to look
 * again. reconciler.ts carries the actions out, and nothing else frees, offers or fences anything.
 *
 *   leading ──▶ stopping ◀──▶ offered ──▶ asked ──▶ exiting
 *      │         │     │                    │          │
 *      │         │     └─────▶ fenced ◀─────┘          │
 *      ▼         ▼               ▼                     ▼
 *      └─────────┴───▶ released or handed-over ◀───────┘
 *
 * | From     | To          | When                                            | Rule               |
 * | -------- | ----------- | ----------------------------------------------- | ------------------ |
 * | leading  | stopping    | the pod is deleted                              |                    |
 * | stopping | fenced      | its shim marks a Lease                          | answerMark         |
 * | stopping | offered     | its shim marks a Lease with `/wait`             | offerOnMark        |
 * | offered  | stopping    | the wait is over, or serves nothing any more    | withdrawOffers     |
 * | offered  | asked       | a successor bids, and the webhook holds that    |                    |
 * | asked    | offered     | the bid is refused, or its time is up           | answerBids         |
 * | asked    | stopping    | no bid can be served, and the wait is over      | withdrawOffers     |
 * | asked    | fenced      | the fence can stop the pod                      | makeWay            |
 * | asked    | exiting     | it cannot, so the shim is told to return        | makeWay            |
 * | fenced   | released    | the shim releases, or else the controller does  | releaseBehindFence |
 * | any      | handed-over | a bid is signed off: fenced, exited or expired  | answerBids         |
 * | any      | released    | the kubelet reports the holder's end            | releaseAfterExit   |
 * | any      | released    | the lock expires, and its holder is over        | releaseExpired     |
 * | leading  | stopping    | the lock expires on a lost node: it is deleted  | replaceStranded    |
 * | stopping | fenced      | then, if there is a fence                       | replaceStranded    |
 * | any      | released    | and last, its lock is freed                     | replaceStranded    |
 *
 * A new way for a leader to end is one fact and one rule. docs/how-it-works.md lists the steps.
 */
import { isOwned } from '../holder/rules/claim.ts';
import type { Phase } from '../model/phase.ts';
import { isDeleting } from '../model/pods.ts';
import { type Action, onePerLock } from './rules/actions.ts';
import { releaseBehindFence } from './rules/behind-fence.ts';
import { releaseAfterExit } from './rules/exit.ts';
import type { Facts, Rule } from './rules/facts.ts';
import { answerBids, makeWay } from './rules/bid.ts';
import { answerMark } from './rules/mark.ts';
import { offerOnMark, prolongOffers, withdrawOffers } from './rules/offer.ts';
import { planOf, recordLeader } from './rules/record.ts';
import { releaseExpired } from './rules/expiry.ts';
import { replaceStranded } from './rules/lost-node.ts';

/** Where two rules would write the same lock, the first counts. So a release goes before a withdrawal. */
const IN_EVERY_PHASE: Rule[] = [answerBids, releaseAfterExit, releaseExpired, replaceStranded];

const RULES: Record<Phase, Rule[]> = {
  leading: [answerMark],
  stopping: [answerMark, offerOnMark],
  // The locks are offered one by one, so some may still lack their offer.
  offered: [withdrawOffers, offerOnMark],
  asked: [firstThatActs(makeWay, withdrawOffers)],
  // Each bid gets a proof of its own. Without one, the pod must exit after all.
  fenced: [makeWay, releaseBehindFence],
  exiting: [makeWay, prolongOffers],
};

export interface Step {
  /** Undefined once the pod owns no lock. If it marks one all the same, it is told why it gets no fence. */
  phase: Phase | undefined;
  actions: Action[];
  againInMs: number | undefined;
}

export function decide(facts: Facts): Step {
  const phase = phaseOf(facts);
  const plan = planOf(facts);
  const rules = [...IN_EVERY_PHASE, ...(phase ? RULES[phase] : [answerMark])];
  const all = [...rules.flatMap((rule) => rule(facts, plan)), ...recordLeader(facts, plan, phase)];
  const pauses = all.flatMap((action) => (action.type === 'look-again' ? [action.inMs] : []));
  return {
    phase,
    actions: onePerLock(all.filter(({ type }) => type !== 'look-again')),
    againInMs: pauses.length > 0 ? Math.max(0, Math.min(...pauses)) : undefined,
  };
}

function phaseOf({ enrolled, claims, offers, bids, fencedAt, stoppedAt }: Facts): Phase | undefined {
  if (!claims.some(isOwned) && offers.length === 0) return undefined;
  if (fencedAt !== undefined) return 'fenced';
  if (stoppedAt !== undefined) return 'exiting';
  if (bids.length > 0) return 'asked';
  if (offers.length > 0) return 'offered';
  return enrolled && isDeleting(enrolled.pod) ? 'stopping' : 'leading';
}

function firstThatActs(...rules: Rule[]): Rule {
  return (facts, plan) => rules.map((rule) => rule(facts, plan)).find((actions) => actions.length > 0) ?? [];
}
