/**
 * A work queue like client-go's, which @kubernetes/client-node 2.0.2 does not have. It runs a worker for each added
 * key, never twice at once for one key, and again after a failure, with a growing pause. The end of an outage
 * ends that pause, and the next ones start short again.
 */
import type { Logger } from 'pino';
import { Failures, outages } from './client/outages.ts';

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 10_000;

/** Resolves to the milliseconds after which the key should run again, or to undefined if it is done. */
export type Worker<Key> = (key: Key) => Promise<number | undefined>;

export class Queue<Key = string> {
  readonly #worker: Worker<Key>;
  readonly #log: Logger;
  readonly #waiting = new Set<Key>();
  readonly #running = new Set<Key>();
  /** Each cancels a key's timer. */
  readonly #timers = new Map<Key, () => void>();
  readonly #failures = new Map<Key, Failures>();
  readonly #hurried = new Set<Key>();
  readonly #longestRetryMs: number;
  /** Those of the waiting keys that need no slot. */
  readonly #urgent = new Set<Key>();
  #slots = 0;
  #isUrgent: ((key: Key) => boolean) | undefined;

  constructor(worker: Worker<Key>, log: Logger, longestRetryMs = LONGEST_RETRY_MS) {
    this.#worker = worker;
    this.#log = log;
    this.#longestRetryMs = longestRetryMs;
  }

  /**
   * No worker runs until this is called, though keys can be added. With 0, no further worker starts.
   * A key that is urgent when it is added does not wait for a slot.
   */
  setConcurrency(slots: number, isUrgent?: (key: Key) => boolean): void {
    this.#slots = slots;
    this.#isUrgent = isUrgent;
    this.#dispatch();
  }

  add(key: Key): void {
    // A key that is backing off waits for its timer. Otherwise each renewal of a lock would retry it at once.
    if (this.#failures.has(key) && this.#timers.has(key)) return;
    this.#waiting.add(key);
    if (this.#isUrgent?.(key)) this.#urgent.add(key);
    queueMicrotask(() => this.#dispatch());
  }

  /** As `add`, but it also ends a pause after a failure. It is for a change that somebody is waiting on. */
  hurry(key: Key): void {
    this.#failures.delete(key);
    this.#hurried.add(key);
    this.add(key);
  }

  #dispatch(): void {
    if (this.#slots === 0) return;
    for (const key of this.#urgent) if (!this.#running.has(key)) void this.#run(key);
    for (const key of this.#waiting) {
      if (this.#running.size >= this.#slots) return;
      if (!this.#running.has(key)) void this.#run(key);
    }
  }

  async #run(key: Key): Promise<void> {
    this.#waiting.delete(key);
    this.#urgent.delete(key);
    this.#hurried.delete(key);
    this.#running.add(key);
    this.#timers.get(key)?.();
    this.#timers.delete(key);

    const delay = await this.#attempt(key);
    if (delay !== undefined) {
      const again = (): void => {
        this.#timers.delete(key);
        this.add(key);
      };
      this.#timers.set(key, this.#failures.has(key) ? outages.pause(delay, again) : after(delay, again));
    }
    this.#running.delete(key);
    this.#dispatch();
  }

  async #attempt(key: Key): Promise<number | undefined> {
    try {
      const delay = await this.#worker(key);
      this.#failures.delete(key);
      return delay;
    } catch (error) {
      const failures = this.#failures.get(key) ?? new Failures();
      this.#failures.set(key, failures);
      if (!this.#hurried.has(key)) for (const keys of [this.#waiting, this.#urgent]) keys.delete(key);
      this.#log.warn({ key, cause: (error as Error).message }, 'failed, and will be retried');
      return failures.pauseAfter(error, { firstMs: FIRST_RETRY_MS, longestMs: this.#longestRetryMs });
    }
  }
}

function after(ms: number, call: () => void): () => void {
  const timer = setTimeout(call, ms).unref();
  return () => clearTimeout(timer);
}
