import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

export { sleep };

export interface WaitOptions {
  /** Milliseconds. The default is generous, because it only matters to a test that is failing. */
  timeout?: number;
  every?: number;
}

type Falsy = false | 0 | '' | null | undefined;

/** Gives the probe's first truthy result. A probe that throws is tried again, so it may use `assert`. */
export async function until<T>(
  what: string,
  probe: () => T | Falsy | Promise<T | Falsy>,
  { timeout = 90_000, every = 100 }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeout;
  for (;;) {
    let last: unknown;
    try {
      last = await probe();
      if (last) return last as T;
    } catch (error) {
      last = error instanceof Error ? error.message : error;
    }
    if (performance.now() > deadline) {
      throw new Error(`Waited ${timeout / 1000} s for ${what}. The last try gave: ${inspect(last)}`);
    }
    await sleep(every);
  }
}
