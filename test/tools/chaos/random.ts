import { hash } from 'node:crypto';

/** Seeded choices. Each user has a stream of its own, so that its choices do not depend on another's pace. */
export class Random {
  readonly #seed: string;
  #count = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  stream(name: string): Random {
    return new Random(`${this.#seed}/${name}`);
  }

  between(low: number, high: number): number {
    const fraction = hash('sha256', `${this.#seed}#${this.#count++}`, 'buffer').readUInt32BE() / 2 ** 32;
    return low + fraction * (high - low);
  }

  pick<T>(cards: readonly T[]): T {
    return cards[Math.floor(this.between(0, cards.length))]!;
  }

  /** Deals the cards in a random order, again and again. Unlike dice, that leaves none out for long. */
  *deal<T>(cards: readonly T[]): Generator<T, never> {
    for (;;) {
      const deck = [...cards];
      while (deck.length > 0) yield* deck.splice(Math.floor(this.between(0, deck.length)), 1);
    }
  }
}
