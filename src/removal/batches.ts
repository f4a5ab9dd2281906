import { setImmediate as nextTurn } from 'node:timers/promises';

interface Batch<Item, Result> {
  items: Set<Item>;
  done: Promise<Result>;
}

/** Makes one write at a time, each with all the items that were added meanwhile. */
export class Batches<Item, Result> {
  readonly #write: (items: Item[]) => Promise<Result>;
  #current: Batch<Item, Result> | undefined;
  #next: Batch<Item, Result> | undefined;

  constructor(write: (items: Item[]) => Promise<Result>) {
    this.#write = write;
  }

  /** Settles as the write does that has this item. One that is being written is not written again. */
  add(item: Item): Promise<Result> {
    if (this.#current?.items.has(item)) return this.#current.done;
    this.#next ??= this.#plan();
    this.#next.items.add(item);
    return this.#next.done;
  }

  #plan(): Batch<Item, Result> {
    const items = new Set<Item>();
    const run = async (): Promise<Result> => {
      await Promise.allSettled([this.#current?.done, nextTurn()]);
      [this.#current, this.#next] = [this.#next, undefined];
      try {
        return await this.#write([...items]);
      } finally {
        this.#current = undefined;
      }
    };
    return { items, done: run() };
  }
}
