import { setTimeout as sleep } from 'node:timers/promises';

/** Spaces out the actions that start or stop pods, so that elections side by side do not compete for CPU. */
export class Turns {
  readonly #waiting: { urgency: number; go: () => void; quietMs: number }[] = [];
  #busy = false;

  /** Resolves when it is the caller's turn, the most urgent first. No other turn begins for `quietMs`. */
  take(quietMs: number, urgency: number): Promise<void> {
    return new Promise((go) => {
      this.#waiting.push({ urgency, go, quietMs });
      if (!this.#busy) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    this.#busy = true;
    for (let next; (next = this.#waiting.sort((a, b) => b.urgency - a.urgency).shift());) {
      next.go();
      await sleep(next.quietMs);
    }
    this.#busy = false;
  }
}
