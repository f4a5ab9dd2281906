/** One line for each step, with the time that it took. A terminal also shows the step that is under way. */
import { styleText } from 'node:util';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 120;
const CLEAR_LINE = '\r\x1b[K';

export class Progress {
  #step: { what: string; since: number; timer?: NodeJS.Timeout } | undefined;

  /** Ends the step before it. */
  step(what: string): void {
    this.end();
    const since = performance.now();
    this.#step = { what, since };
    if (!process.stdout.isTTY) return console.log(`${what}...`);
    const spin = (): void => {
      const frame = FRAMES.charAt(((performance.now() - since) / FRAME_MS) % FRAMES.length);
      // A line that wraps cannot be overwritten.
      const fitted = what.slice(0, (process.stdout.columns || 80) - 10);
      process.stdout.write(`${CLEAR_LINE}${styleText('cyan', frame)} ${fitted} ${elapsed(since)}`);
    };
    spin();
    this.#step.timer = setInterval(spin, FRAME_MS).unref();
  }

  end(outcome: 'done' | 'failed' = 'done'): void {
    if (this.#step?.timer) {
      clearInterval(this.#step.timer);
      const sign = outcome === 'done' ? styleText('green', '✓') : styleText('red', '✗');
      console.log(`${CLEAR_LINE}${sign} ${this.#step.what} ${elapsed(this.#step.since)}`);
    }
    this.#step = undefined;
  }
}

const elapsed = (since: number): string =>
  styleText('dim', `${Math.round((performance.now() - since) / 1000)} s`);
