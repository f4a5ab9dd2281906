/**
 * What a check is, and how a list of them is run. The checks are listed in checklist.ts, and written in checks/.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatus } from '../../cluster/client/errors.ts';

export interface Verdict {
  result: 'ok' | 'warning' | 'failed';
  /** What was found. */
  message: string;
  /** Replaces the check's own remedy, where this finding has a better one. */
  remedy?: string;
  /** True if retrying cannot change the result. */
  settled?: boolean;
}

type Extras = Pick<Verdict, 'remedy' | 'settled'>;

function verdictOf(result: Verdict['result']): (message: string, extras?: Extras) => Verdict {
  return (message, extras) => ({ result, message, ...extras });
}
export const [ok, warning, failed] = [verdictOf('ok'), verdictOf('warning'), verdictOf('failed')];

export interface Check<Context> {
  /** Scripts read the id, so it must not change. */
  id: string;
  remedy: string;
  /** If one of these earlier checks fails, this one is skipped. */
  needs?: string[];
  /** Whether to retry it for a while, because it can fail just after an install and then pass. */
  settles?: boolean;
  /** Why it does not apply to this install, if so. */
  skip?: (context: Context) => string | undefined;
  run: (context: Context) => Promise<Verdict>;
}

export interface CheckResult {
  id: string;
  result: Verdict['result'] | 'skipped';
  message: string;
  remedy: string | null;
}

export interface RunOptions {
  /** How long to retry, for all checks together. */
  waitMs: number;
  signal: AbortSignal;
  onWait?: (id: string, verdict: Verdict) => void;
}

const RETRY_MS = 1000;

/** Walks the table in order, and yields each result as soon as it is known. */
export async function* runChecks<Context>(
  checks: Check<Context>[],
  context: Context,
  options: RunOptions,
): AsyncGenerator<CheckResult> {
  const deadline = Date.now() + options.waitMs;
  /** Maps each check that failed, or was skipped after a failure, to the check that failed first. */
  const blame = new Map<string, string>();
  for (const check of checks) {
    const { id, needs = [] } = check;
    const [cause] = needs.flatMap((need) => blame.get(need) ?? []);
    if (cause) blame.set(id, cause);
    const skipped = cause ? `${cause} failed` : check.skip?.(context);
    if (skipped) {
      yield { id, result: 'skipped', message: skipped, remedy: null };
      continue;
    }
    const { result, message, remedy = check.remedy } = await settle(check, context, deadline, options);
    if (result === 'failed') blame.set(id, id);
    yield { id, result, message, remedy: result === 'ok' ? null : remedy };
  }
}

async function settle<Context>(
  check: Check<Context>,
  context: Context,
  deadline: number,
  { signal, onWait }: RunOptions,
): Promise<Verdict> {
  for (let tries = 0; ; tries++) {
    signal.throwIfAborted();
    const verdict = await check.run(context).catch((error: unknown) => {
      signal.throwIfAborted();
      return verdictOnError(error);
    });
    if (verdict.result === 'ok' || verdict.settled || !check.settles) return verdict;
    if (Date.now() >= deadline) return verdict;
    if (tries === 0) onWait?.(check.id, verdict);
    await sleep(RETRY_MS, undefined, { signal });
  }
}

// A check that threw has failed. Its usual remedy would mislead, since the fault may not be in the install.
function verdictOnError(error: unknown): Verdict {
  const message = `not tested: ${(error as Error).message}`;
  return hasStatus(error, 401, 403)
    ? failed(message, { remedy: 'Run check as a user who may do this.', settled: true })
    : failed(message, { remedy: 'Run check again. If this stays, look at the health of the API server.' });
}
