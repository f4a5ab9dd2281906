/** The lab's processes, found in /proc. A step of a handoff takes milliseconds, too few to start a program. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { labFolder, sleep, type Json } from '../../lab/index.ts';

/** Any process may end between two reads. */
export function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

export const read = (pid: string, file: string): string =>
  unlessGone(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';

export const allPids = (): string[] => readdirSync('/proc').filter((name) => /^\d+$/.test(name));

const userNamespace = (pid: string): string | undefined =>
  unlessGone(() => readlinkSync(`/proc/${pid}/ns/user`));

let lab: string | undefined;

/** Each lab has a user namespace of its own. No process outside it is ever signalled. */
export function isInLab(pid: string): boolean {
  lab ??= userNamespace(readFileSync(join(labFolder(), 'pid'), 'utf8').trim());
  return lab !== undefined && userNamespace(pid) === lab;
}

/** The processes of these pods, but for their shims. */
export function pidsOf(pods: Json[]): string[] {
  const variables = pods.map((pod) => `HOSTNAME=${pod.metadata.name}`);
  const isTheirs = (pid: string): boolean =>
    read(pid, 'environ')
      .split('\0')
      .some((each) => variables.includes(each));
  return allPids().filter((pid) => isInLab(pid) && read(pid, 'comm').trim() !== 'shim' && isTheirs(pid));
}

const signal = (pids: string[], name: NodeJS.Signals): string[] =>
  pids.filter((pid) => isInLab(pid) && unlessGone(() => process.kill(Number(pid), name)));

export const HARMS = ['killed', 'frozen'] as const;
export type Harm = (typeof HARMS)[number];

/** Kills them, or freezes them for a while, before it first yields. Gives whether any was there. */
export async function harm(pids: string[], how: Harm, frozenMs: number): Promise<boolean> {
  const hit = signal(pids, how === 'killed' ? 'SIGKILL' : 'SIGSTOP');
  if (how === 'frozen' && hit.length > 0) {
    await sleep(frozenMs);
    signal(hit, 'SIGCONT');
  }
  return hit.length > 0;
}
