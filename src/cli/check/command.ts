import { constants } from 'node:os';
import { connect, type ConnectOptions } from '../../kube/connect.ts';
import { printable, printableJson, terminalWidth } from '../text.ts';
import { renderResult, renderSummary } from './render.ts';
import { type CheckResult, runChecks, type RunOptions } from './runner.ts';
import { AFTER_INSTALL, BEFORE_INSTALL } from './table.ts';

export interface CheckOptions extends ConnectOptions {
  pre?: boolean;
  namespace?: string;
  probeNamespace?: string;
  /** In seconds. */
  wait: number;
  pull: 'as-installed' | 'always' | 'skip';
  /** In seconds. */
  pullTimeout: number;
  output: 'table' | 'json';
}

/** Prints the results, and returns the exit status. */
export async function check(options: CheckOptions): Promise<number> {
  const { namespace, probeNamespace, output } = options;
  const signal = interruption();
  const pull =
    options.pull === 'skip' ? undefined : { seconds: options.pullTimeout, always: options.pull === 'always' };
  const context = { api: connect(options), namespace, probeNamespace, pull, signal };
  const run: RunOptions = {
    waitMs: options.wait * 1000,
    signal,
    onWait: (id, { message }) => console.error(`  waiting for ${id}: ${printable(message)}`),
  };
  const checks: CheckResult[] = [];
  try {
    for await (const result of runChecks(options.pre ? BEFORE_INSTALL : AFTER_INSTALL, context, run)) {
      checks.push(result);
      if (output === 'table') console.log(renderResult(result, terminalWidth()));
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    context.api.close();
  }
  if (signal.aborted) return 128 + constants.signals[signal.reason as NodeJS.Signals];

  const ok = checks.every(({ result }) => result !== 'failed');
  console.log(output === 'json' ? printableJson({ ok, checks }) : `\n${renderSummary(checks)}`);
  return ok ? 0 : 1;
}

/** A signal ends the run, not the process, so that each check removes what it has made. A second one kills. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => controller.abort(name));
  return controller.signal;
}
