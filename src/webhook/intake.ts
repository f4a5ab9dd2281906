/** Bounds the memory and the time that reviews take together. */

/** A body up to this size cannot take much memory or time in any shape, and nearly every review is smaller. */
export const SMALL_BYTES = 64 * 2 ** 10;

/** For small reviews and for large ones each, so that neither crowds the other out. The largest review fits. */
const BYTES_IN_FLIGHT = 8 * 2 ** 20;

/** Parsing blocks the event loop. A rest of twice its length keeps large reviews to a third of the time. */
const REST_PER_WORK = 2;

/** Counts the bytes that have arrived and are not parsed yet. A length that is only announced takes no room. */
export class Lane {
  #held = 0;

  hasRoomFor(bytes: number): boolean {
    return this.#held + bytes <= BYTES_IN_FLIGHT;
  }

  add(bytes: number): void {
    this.#held += bytes;
  }
}

/** One for all routes. */
export class Intake {
  readonly small = new Lane();
  readonly large = new Lane();
  readonly #waiting: (() => void)[] = [];
  #resting = false;

  /** Runs the work on a large review, which must not throw, once the one before it has had its rest. */
  inTurn(work: () => void): void {
    this.#waiting.push(work);
    if (!this.#resting) this.#next();
  }

  #next(): void {
    const work = this.#waiting.shift();
    this.#resting = work !== undefined;
    if (!work) return;
    const started = performance.now();
    work();
    setTimeout(() => this.#next(), (performance.now() - started) * REST_PER_WORK);
  }
}
