import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import type { Ending, Workload } from './rules/record.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { formatLock, lockKey } from '../model/locks/lock.ts';
import type { Pod } from '../model/kubernetes.ts';
import { workloadOf } from '../model/pods.ts';
import { explain, type Finding } from '../model/reasons/index.ts';
import type { Api } from '../cluster/client/api.ts';
import { LOCKS } from '../cluster/client/paths.ts';
import { Turns } from '../cluster/client/turns.ts';
import type { Metrics } from './metrics.ts';
import { createEvent, type Subject } from '../cluster/events.ts';
import { workloadSubject } from '../cluster/workload-subject.ts';

const OUTCOMES = {
  released: { reason: 'LockReleased', type: 'Normal' },
  'would-release': { reason: 'LockWouldBeReleased', type: 'Normal' },
  'not-released': { reason: 'LockNotReleased', type: 'Warning' },
  offered: { reason: 'LockOffered', type: 'Normal' },
  'handed-over': { reason: 'LockHandedOver', type: 'Normal' },
  withdrawn: { reason: 'OfferWithdrawn', type: 'Warning' },
  'not-waiting': { reason: 'NotWaiting', type: 'Normal' },
  replaced: { reason: 'LeaderReplaced', type: 'Warning' },
  'not-replaced': { reason: 'LeaderNotReplaced', type: 'Warning' },
  stalled: { reason: 'HandoffStalled', type: 'Warning' },
  'fence-incomplete': { reason: 'FenceIncomplete', type: 'Warning' },
} as const;

export type Outcome = keyof typeof OUTCOMES;

const TAKEN_OVER = { reason: 'LockTakenOver', type: 'Normal' } as const;

interface Message {
  id: string;
  event: { reason: string; type: 'Normal' | 'Warning' };
  sentence: string;
  /** For the log line. */
  fields: object;
  /** For what a user must still find once the pod is gone. */
  onWorkload?: boolean;
}

/** Enough for a large cluster. A decision that is forgotten is still reported once, at the cost of one 409. */
const REMEMBERED = 5000;

/**
 * Tells of a decision once: an Event on the lock and one on the pod, a log line and a count. The Event's name
 * follows from the decision, so the replica that gets to create it is the one that reports.
 */
export class Reporter {
  readonly #api: Api;
  readonly #log: Logger;
  readonly #metrics: Metrics;
  readonly #reported = new Set<string>();
  /** A pod with many locks has as many Events at once. */
  readonly #turns = new Turns(4);

  constructor(api: Api, log: Logger, metrics: Metrics) {
    this.#api = api;
    this.#log = log;
    this.#metrics = metrics;
  }

  /** Resolves to whether this call was the one that reported, and never rejects. */
  async report(claim: Claim, outcome: Outcome, finding: Finding, shownOn: Pod = claim.pod): Promise<boolean> {
    // If the pod did offer the lock, the end of that offer is reported instead.
    if (outcome === 'not-waiting' && this.#wasOffered(claim)) return false;
    const fields = { mode: claim.settings.mode, outcome, reason: finding.reason };
    const id = idOf(claim, outcome, finding);
    const message = {
      id,
      event: eventOf(claim, outcome, finding),
      sentence: sentenceOf(outcome, finding),
      fields,
      onWorkload: outcome === 'replaced' || outcome === 'stalled',
    };
    return this.#publish(claim, message, shownOn, () => {
      if (outcome !== 'fence-incomplete') this.#metrics.handoffs.inc(fields);
    });
  }

  #wasOffered(claim: Claim): boolean {
    return (
      claim.locks[0].offer === 'open' || this.#reported.has(idOf(claim, 'offered', { reason: 'waiting' }))
    );
  }

  /** Reports who took over, whoever freed the lock. It reports nothing for an ending with no successor. */
  async reportSuccessor(claim: Claim, workload: Workload, ending: Ending): Promise<boolean> {
    const { id, mode, cause, freedBy, successor, leaderlessSeconds, savedSeconds } = ending;
    if (successor === undefined || leaderlessSeconds === undefined) return false;
    const reason = 'taken-over';
    const detail = `${successor}, after ${leaderlessSeconds} s without a leader; ${savingOf(ending)}`;
    const fields = { mode, reason, ended: cause, freedBy, successor, leaderlessSeconds, savedSeconds };
    const message = { id, event: TAKEN_OVER, sentence: explain({ reason, detail }), fields };
    return this.#publish(claim, message, claim.pod, () => this.#metrics.countHandover(workload, ending));
  }

  async #publish(claim: Claim, message: Message, shownOn: Pod, count: () => void): Promise<boolean> {
    const { id, sentence, fields } = message;
    if (!this.#remember(id)) return false;

    const [lock] = claim.locks;
    const pod = lockKey(claim.pod.metadata);
    const event = { ...message.event, message: `${formatLock(lock)}, held by pod ${pod}: ${sentence}` };
    const create = (subject: Subject): Promise<boolean> =>
      this.#turns.take(claim.pod.metadata.uid, () => this.#create(subject, id, event)).catch(() => true);
    if (!(await create({ ...lock, apiVersion: LOCKS[lock.kind].apiVersion }))) return false;

    count();
    const line = { ...fields, lock: formatLock(lock), pod, holder: claim.holder };
    this.#log[event.type === 'Normal' ? 'info' : 'warn'](line, sentence);
    await create({ ...shownOn.metadata, apiVersion: 'v1', kind: 'Pod' });
    if (message.onWorkload && workloadOf(shownOn).kind !== 'Pod')
      await create(await workloadSubject(this.#api, shownOn));
    return true;
  }

  /** A Warning that concerns no lock, once for each pod and reason. It never rejects. */
  async warnOfPod({ metadata }: Pod, reason: string, message: string): Promise<void> {
    const id = `${metadata.uid} ${reason}`;
    if (!this.#remember(id)) return;
    const event = { reason, type: 'Warning', message };
    if (await this.#create({ ...metadata, apiVersion: 'v1', kind: 'Pod' }, id, event))
      this.#log.warn({ pod: lockKey(metadata), event: reason }, message);
  }

  #remember(id: string): boolean {
    if (this.#reported.has(id)) return false;
    const [oldest] = this.#reported.add(id);
    if (oldest && this.#reported.size > REMEMBERED) this.#reported.delete(oldest);
    return true;
  }

  #create(subject: Subject, id: string, event: object): Promise<boolean> {
    const suffix = createHash('sha256').update(`${subject.kind}/${id}`).digest('hex').slice(0, 20);
    return createEvent({ api: this.#api, log: this.#log }, subject, suffix, event);
  }
}

/** A restarted container that goes on under its old holder string needs no release, and nothing is amiss. */
function eventOf({ recurs }: Claim, outcome: Outcome, { reason }: Finding): Message['event'] {
  const resumes = reason === 'renewed-after-exit' || (reason === 'next-run' && recurs);
  return resumes ? { ...OUTCOMES[outcome], type: 'Normal' } : OUTCOMES[outcome];
}

function sentenceOf(outcome: Outcome, finding: Finding): string {
  const sentence = explain(finding);
  if (outcome === 'replaced')
    return sentence.replace(/^Released/, 'Deleted, to be replaced on another node,');
  if (outcome !== 'would-release') return sentence;
  return sentence.replace(/^Released/, 'Left alone in observe mode. Another mode would have freed it');
}

function savingOf({ freedBy, savedSeconds, waitedSeconds }: Ending): string {
  if (savedSeconds === waitedSeconds) return `about ${Math.round(savedSeconds)} s saved by waiting for it`;
  if (freedBy === 'app') return '0 s saved, as the app released the lock itself';
  if (freedBy === 'expiry') return '0 s saved, as nobody freed the lock';
  return `about ${Math.round(savedSeconds)} s saved against expiry`;
}

/** Uses only what both replicas see alike, so that they give one decision the same Event name. */
function idOf(claim: Claim, outcome: Outcome, { reason }: Finding): string {
  const { pod, locks, holder, acquiredAt, renewedAt } = claim;
  // Each replica may see another cause for one withdrawal.
  const cause = outcome === 'withdrawn' ? '' : reason;
  // A leader can stall, go on, and stall again.
  const time = outcome === 'stalled' ? renewedAt : acquiredAt;
  return [pod.metadata.uid, lockKey(locks[0]), holder, time, outcome, cause].join(' ');
}
