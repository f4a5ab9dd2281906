import { execFile, type ChildProcess } from 'node:child_process';
import { promisify } from 'node:util';
import { ROOT } from './settings.ts';

export interface ExecOptions {
  input?: string;
  cwd?: string;
  /** Added to this process's environment. */
  env?: Record<string, string>;
}

// Otherwise a cluster that is still starting would outlive an interrupted run's clean-up.
const children = new Set<ChildProcess>();
process.on('exit', () => children.forEach((child) => child.kill()));

/** Runs a program with no shell and gives its stdout. On failure the error has `code`, `stdout` and `stderr`. */
export async function exec(program: string, args: string[], options: ExecOptions = {}): Promise<string> {
  const running = promisify(execFile)(program, args, {
    cwd: options.cwd ?? ROOT,
    env: { ...process.env, ...options.env },
    maxBuffer: 256 * 2 ** 20,
  });
  children.add(running.child.on('exit', () => children.delete(running.child)));
  // A program that exits without reading its input is judged by its exit status.
  running.child.stdin?.on('error', () => {}).end(options.input);
  return (await running).stdout;
}
