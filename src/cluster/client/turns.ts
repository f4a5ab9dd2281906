/**
 * Bounds the calls that are in flight for one pod. All calls share 32 connections, first come, first served, so a pod
 * with a thousand locks would otherwise make another pod's fence miss its deadline.
 */
import { monotonicNow } from './clock.ts';

/** A call's own time limit starts with its turn. Without this one, retries would pile up behind a server that hangs. */
const LONGEST_WAIT_MS = 10_000;

export class Turns {
  readonly #limit: number;
  readonly #lines = new Map<string, { running: number; waiting: (() => void)[] }>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `call` must not take another turn, or it could wait for itself. */
  async take<T>(podUid: string, call: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(podUid) ?? { running: 0, waiting: [] };
    this.#lines.set(podUid, line);
    const since = monotonicNow();
    const mustWait = line.running >= this.#limit;
    if (mustWait) await new Promise<void>((resolve) => line.waiting.push(resolve));
    else line.running++;
    try {
      if (mustWait && monotonicNow() - since > LONGEST_WAIT_MS) {
        throw new Error("timed out behind the same pod's other calls");
      }
      return await call();
    } finally {
      const next = line.waiting.shift();
      if (next) next();
      else if (--line.running === 0) this.#lines.delete(podUid);
    }
  }
}
