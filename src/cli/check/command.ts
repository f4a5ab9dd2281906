import { constants } from 'node:os';
import { styleText } from 'node:util';
import { connect, type ConnectOptions } from '../../cluster/client/connect.ts';
import { count, paragraph, printable, printableJson, terminalWidth } from '../text.ts';
import { AFTER_INSTALL, BEFORE_INSTALL } from './checklist.ts';
import { readManifest } from './checks/chart.ts';
import { type CheckResult, runChecks, type RunOptions } from './runner.ts';

export interface CheckOptions extends ConnectOptions {
  pre?: boolean;
  manifest?: string;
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
  if (options.manifest !== undefined && !options.pre) throw new Error('--manifest needs --pre');
  const manifest = options.pre ? await readManifest(options.manifest) : undefined;
  const signal = interruption();
  const pull =
    options.pull === 'skip' ? undefined : { seconds: options.pullTimeout, always: options.pull === 'always' };
  const context = { api: connect(options), namespace, probeNamespace, pull, manifest, signal };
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

/** A signal aborts the run and not the process, so that each check can clean up. A second signal kills it. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => controller.abort(name));
  return controller.signal;
}

const MARKS = {
  ok: ['√', 'green'],
  warning: ['‼', 'yellow'],
  failed: ['×', 'red'],
  skipped: ['-', 'dim'],
} as const;
const ID_WIDTH = 20;

export function renderResult({ id, result, message, remedy }: CheckResult, width: number): string {
  const [mark, colour] = MARKS[result];
  const text = result === 'skipped' ? `skipped: ${message}` : message;
  return [
    ...paragraph(`${mark} ${id.padEnd(ID_WIDTH)}`, text, width),
    ...(remedy ? paragraph(`${' '.repeat(ID_WIDTH + 2)}→ `, remedy, width) : []),
  ]
    .join('\n')
    .replace(mark, styleText(colour, mark));
}

export function renderSummary(results: CheckResult[]): string {
  const amount = (kind: CheckResult['result']): number => results.filter((r) => r.result === kind).length;
  const outcome = amount('failed') > 0 ? `${count(amount('failed'), 'check')} failed` : 'All checks passed';
  return `${outcome}${amount('warning') > 0 ? `, with ${count(amount('warning'), 'warning')}` : ''}.`;
}
