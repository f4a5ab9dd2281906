/**
 * Notices when the API server goes away and when it is back. Every pause after a failure ends at its return, so the
 * pauses may grow during an outage, and only one small request is repeated quickly.
 *
 * A watch cannot show an outage: it stays open and silent if the server hangs, loses etcd, or loses its network.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Api } from './api.ts';
import { monotonicNow } from './clock.ts';
import { type Backoff, hasStatus, pauseAfter } from './errors.ts';

const WHILE_UP_MS = 2000;
const WHILE_DOWN_MS = 300;
const PROBE_TIMEOUT_MS = 3000;
/** A server that starts refuses everybody until it has read the roles. A longer refusal is meant, and is no outage. */
const STARTING_MS = 10_000;

export class Outages {
  /** When the last outage ended, or undefined during one. */
  upSince: number | undefined = -Infinity;
  readonly #paused = new Set<() => void>();
  #refusedSince: number | undefined;

  /** Calls `resume` after this time, or once an outage ends. Gives a function that cancels the call. */
  pause(ms: number, resume: () => void): () => void {
    const cancel = (): void => {
      clearTimeout(timer);
      this.#paused.delete(end);
    };
    const end = (): void => {
      cancel();
      resume();
    };
    const timer = setTimeout(end, ms).unref();
    this.#paused.add(end);
    return cancel;
  }

  /** Asks `/readyz` until `stop` is aborted. The API server exempts that path from its rate limits. */
  async follow(api: Api, log: Logger, stop: AbortSignal): Promise<void> {
    const prober = api.at();
    for (;;) {
      const ms = this.upSince === undefined ? WHILE_DOWN_MS : WHILE_UP_MS;
      // The random part keeps replicas from returning in step.
      await sleep(ms * (1 - Math.random() / 3), undefined, { ref: false });
      if (stop.aborted) break;
      const sentAt = monotonicNow();
      const probe = prober.ping('/readyz', PROBE_TIMEOUT_MS).then(
        () => this.#end(api, log),
        (error: unknown) => {
          if (stop.aborted || sentAt < (this.upSince ?? -Infinity)) return;
          if (this.#showsOutage(error)) this.#begin(error as Error, log);
          else this.#end(api, log);
        },
      );
      // In an outage probes overlap, since one whose packets were lost would hide the server's return.
      if (this.upSince !== undefined) await probe;
    }
    prober.close();
  }

  #showsOutage(error: unknown): boolean {
    if (!hasStatus(error, 401, 403, 404, 429)) {
      this.#refusedSince = undefined;
      return true;
    }
    this.#refusedSince ??= monotonicNow();
    return this.upSince === undefined && monotonicNow() - this.#refusedSince < STARTING_MS;
  }

  #begin({ message }: Error, log: Logger): void {
    if (this.upSince !== undefined) log.warn({ cause: message }, 'the API server is not ready');
    this.upSince = undefined;
  }

  #end(api: Api, log: Logger): void {
    if (this.upSince !== undefined) return;
    log.info('the API server is back');
    this.upSince = monotonicNow();
    api.reconnect(PROBE_TIMEOUT_MS);
    for (const end of [...this.#paused]) end();
  }
}

/** A process serves one cluster, so all its watches and queues share this. It knows of no outage until `follow` runs. */
export const outages = new Outages();

/** Counts failures in a row. Those before the end of an outage no longer count after it. */
export class Failures {
  #count = 0;
  #lastAt = -Infinity;

  /** Adds a failure, and gives the pause to make after it. */
  pauseAfter(error: unknown, backoff: Backoff): number {
    if (this.#lastAt <= (outages.upSince ?? -Infinity)) this.#count = 0;
    this.#lastAt = monotonicNow();
    return pauseAfter(error, this.#count++, backoff);
  }
}
