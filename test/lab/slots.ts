/** Limits how many tests use one lab at once, across test files. A starved shim misses its deadline. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { labFolder } from './settings.ts';
import { sleep } from './wait.ts';

const SLOTS = Number(process.env.LAB_SLOTS) || 2 * availableParallelism();

/** Waits for a slot, and gives the function that frees it. */
export async function takeSlot(signal: AbortSignal): Promise<() => void> {
  for (;;) {
    for (let slot = 0; slot < SLOTS; slot++) {
      // The name of an abstract socket is a lock that ends with its process.
      const server = createServer().listen(`\0${labFolder()}/slot-${slot}`).unref();
      try {
        await once(server, 'listening');
        return () => void server.close();
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
      }
    }
    await sleep(500, undefined, { signal });
  }
}
