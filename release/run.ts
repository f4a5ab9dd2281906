/** Runs the programs that do the work. */
import { execFile } from 'node:child_process';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

export const ROOT = resolve(import.meta.dirname, '..');
/** npm runs a script in the project's root, and says where the user is. */
export const USERS_FOLDER = process.env.INIT_CWD ?? process.cwd();

interface RunOptions {
  cwd?: string;
  input?: string;
  /** Added to this process's environment. */
  env?: Record<string, string>;
}

/** Runs a program with no shell, and gives its stdout. On failure the message has its stderr. */
export async function run(
  program: string,
  args: string[],
  { cwd = ROOT, env, input }: RunOptions = {},
): Promise<string> {
  const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 256 * 2 ** 20 };
  const running = promisify(execFile)(program, args, options);
  // A program that exits without reading its input is judged by its exit status.
  running.child.stdin?.on('error', () => undefined).end(input);
  return (await running).stdout;
}

/** What a program that has failed wrote, without its command line. */
export function complaintOf(error: unknown): string {
  const { stderr, message } = error as Error & { stderr?: string };
  return stderr?.trim() || message;
}

/** A folder for `await using`. */
export const scratch = (): ReturnType<typeof mkdtempDisposable> =>
  mkdtempDisposable(join(tmpdir(), 'lease-handoff-'));
