/**
 * Runs the machine for one pod at a time: it reads the facts, decides, checks what the step rests on, and acts. A bid,
 * a mark, any other change in the cache, and a timer only wake it. Every replica does all of it, with no election,
 * because each write is idempotent or names a version.
 */
import { monotonicNow } from '../cluster/client/clock.ts';
import { Queue } from '../cluster/queue.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import { act } from './act.ts';
import { decide, type Step } from './machine.ts';
import { emptyMemory, type Memory, type OpenBid } from './memory.ts';
import type { Parts } from './parts.ts';
import { readFacts } from './read.ts';
import { type Action, type Answer, ofType } from './rules/actions.ts';
import { type Checks, checksFor, covers, joined, reportId, withoutChecks } from './rules/checks.ts';
import type { Facts } from './rules/facts.ts';
import { isInHandover, wakeOnChanges } from './wakes.ts';
import type { Limit } from './held-bids.ts';

/** For pods that only need their Leader written, so that a thousand of those at start do not delay a handover. */
const WORKERS = 4;
/** A step that has a timer is tried again at least this soon, however often it has failed. */
const LONGEST_RETRY_MS = 1000;

export class Handovers {
  readonly #parts: Parts;
  /** It takes a pod's UID. */
  readonly #queue: Queue;
  readonly #memories = new Map<string, Memory>();
  #lastBid = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#queue = new Queue((uid) => this.#reconcile(uid), parts.log.child({ work: 'handover' }));
    wakeOnChanges(parts.cache, this.#queue);
  }

  /** Call it once the cache has listed. */
  start(): void {
    const isUrgent = (uid: string): boolean =>
      !!this.#memories.get(uid)?.bids.size || isInHandover(this.#parts.cache, uid);
    this.#queue.setConcurrency(WORKERS, isUrgent);
    this.#parts.silences.start((uid) => this.#queue.hurry(uid));
  }

  stop(): void {
    this.#queue.setConcurrency(0);
    this.#parts.silences.stop();
    for (const memory of this.#memories.values()) refuseBids(memory);
  }

  /** This catches what no watch shows, such as a new right. It works from the cache, so it makes few calls. */
  resync(): void {
    const { pods, leaders, locks } = this.#parts.cache;
    for (const { pod } of pods.all()) this.#queue.add(pod.metadata.uid);
    for (const { stamp } of locks.offered()) if (stamp) this.#queue.add(stamp.writer);
    for (const uid of [...leaders.keys(), ...this.#memories.keys()]) this.#queue.add(uid);
  }

  /** Holds a successor's write that would replace `old`, an offered Lease, until the machine answers. */
  bid(old: Lock, limit: Limit): Promise<Answer> {
    const uid = old.stamp?.writer ?? lockKey(old);
    const [id, { bids }] = [++this.#lastBid, this.#memoryOf(uid)];
    return new Promise((resolve) => {
      const answer = (given: Answer): void => {
        bids.delete(id);
        resolve(given);
      };
      bids.set(id, { ...limit, old, isChecked: false, resolve: answer });
      this.#queue.hurry(uid);
    });
  }

  async #reconcile(uid: string): Promise<number | undefined> {
    const memory = this.#memoryOf(uid);
    const { facts, step, failure } = await this.#look(uid, memory).catch((error: unknown) => {
      refuseBids(memory);
      throw error;
    });
    this.#remember(uid, facts, step);
    const wake = (): void => this.#queue.hurry(uid);
    let pauses: (number | undefined)[];
    try {
      pauses = await act({ ...this.#parts, uid, facts, memory, wake }, step.actions);
      if (failure) throw failure;
    } catch (error) {
      // A bid whose leader cannot be stopped would otherwise be held, and tried again, beyond its deadline.
      if (ofType(step.actions, 'fence', 'stop').length > 0) refuseBids(memory);
      // The queue's pauses grow, and no offer can wait for that.
      if (step.againInMs === undefined) throw error;
      this.#parts.log.warn({ uid, cause: (error as Error).message }, 'failed, and will be retried');
      pauses = [LONGEST_RETRY_MS];
    }
    const dueInMs = facts.now.monotonic + (step.againInMs ?? Infinity) - monotonicNow();
    const pause = Math.min(dueInMs, ...pauses.map((each) => each ?? Infinity));
    if (pause <= 0) wake();
    return pause > 0 && pause < Infinity ? Math.ceil(pause) : undefined;
  }

  /** Decides on the cache, and then again on uncached reads, until the step rests on nothing that is unchecked. */
  async #look(uid: string, memory: Memory): Promise<{ facts: Facts; step: Step; failure?: Error }> {
    let [bids, made]: [OpenBid[], Checks | undefined] = [[], undefined];
    let facts = await readFacts(this.#parts, uid, memory);
    for (;;) {
      const step = decide(facts);
      const needs = (actions: Action[]): Checks | undefined => checksFor(actions, facts, memory.confirmed);
      const wanted = needs(step.actions);
      if (covers(made, wanted)) {
        for (const bid of bids) bid.isChecked = true;
        return { facts, step };
      }
      // A successor is waiting, so an answer that needs no check goes before all that does.
      const answers = ofType(step.actions, 'answer').filter((answer) => !needs([answer]));
      if (answers.length > 0) return { facts, step: { ...step, actions: answers, againInMs: 0 } };
      [bids, made] = [[...memory.bids.values()], joined([made, wanted])];
      try {
        facts = await readFacts(this.#parts, uid, memory, made);
      } catch (error) {
        refuseBids(memory);
        return { facts, step: { ...step, actions: withoutChecks(step.actions) }, failure: error as Error };
      }
    }
  }

  #remember(uid: string, facts: Facts, { phase, actions }: Step): void {
    const memory = this.#memoryOf(uid);
    memory.fencedAt = facts.fencedAt;
    memory.stoppedAt = facts.stoppedAt;
    memory.confirmed = new Set(ofType(actions, 'report').map(reportId));
    if (phase !== memory.last?.phase) {
      memory.last = phase && { phase, since: facts.now.monotonic };
      if (phase) this.#parts.observer.onPhase(uid, phase);
    }
    const isOver =
      !facts.leader && facts.claims.length === 0 && facts.offers.length === 0 && memory.bids.size === 0;
    if (isOver) this.#memories.delete(uid);
  }

  #memoryOf(uid: string): Memory {
    const memory = this.#memories.get(uid) ?? emptyMemory();
    this.#memories.set(uid, memory);
    return memory;
  }
}

function refuseBids({ bids }: Memory): void {
  for (const { resolve } of bids.values()) resolve('refused');
}
