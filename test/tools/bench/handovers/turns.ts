import { setTimeout as sleep } from 'node:timers/promises';
import { startCpuMeter } from '../conditions.ts';

export interface Action {
  /** No other turn begins for this long. */
  quietMs: number;
  urgency: number;
  /** It starts an election, whose load stays. */
  addsLoad?: boolean;
}

/** Waits, and gives the share of the CPU that was in use meanwhile. */
async function busyDuring(ms: number): Promise<number> {
  const busy = startCpuMeter();
  await sleep(ms);
  return busy();
}

const LOOK_MS = 300;
/** Above this share of the CPU, the last action is taken to be still under way. */
const SATURATED = 0.85;
/** No election starts while the average is above this, so that handovers have the rest. */
const NO_ROOM = 0.75;
const AVERAGE_OVER_MS = 10_000;
/** Other programs may keep the machine busy for good, and the run must still end. */
const LONGEST_PAUSE_MS = 10_000;

/**
 * Spaces out the actions that start or stop pods, so that elections side by side do not compete for CPU. The pace
 * follows the machine: at a fixed one, a slow machine falls ever further behind, until its kubelet times out.
 */
export class Turns {
  readonly #waiting: (Action & { go: () => void })[] = [];
  readonly #pause: typeof busyDuring;
  #serving = false;
  #average = 0;

  constructor(pause = busyDuring) {
    this.#pause = pause;
  }

  /** Resolves when it is the caller's turn, the most urgent first. */
  take(action: Action): Promise<void> {
    return new Promise((go) => {
      this.#waiting.push({ ...action, go });
      if (!this.#serving) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    this.#serving = true;
    let [busy, pausedMs] = [0, 0];
    while (this.#waiting.length > 0) {
      const fits = ({ addsLoad }: Action): boolean =>
        pausedMs >= LONGEST_PAUSE_MS || (busy < SATURATED && !(addsLoad && this.#average > NO_ROOM));
      const index = this.#waiting.sort((a, b) => b.urgency - a.urgency).findIndex(fits);
      const [next] = index < 0 ? [] : this.#waiting.splice(index, 1);
      pausedMs = next ? 0 : pausedMs + LOOK_MS;
      next?.go();
      if (next && next.quietMs > LOOK_MS) await this.#look(next.quietMs - LOOK_MS);
      busy = await this.#look(LOOK_MS);
    }
    this.#serving = false;
  }

  async #look(ms: number): Promise<number> {
    const busy = await this.#pause(ms);
    this.#average += ((busy - this.#average) * ms) / AVERAGE_OVER_MS;
    return busy;
  }
}
