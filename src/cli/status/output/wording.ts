/** The kinds of line in the output, and the conditions that are printed above each command that changes a pod. */
import { styleText } from 'node:util';
import { NO_ELECTOR_SIDECAR } from '../../../model/reasons/codes.ts';
import { paragraph, printable } from '../../text.ts';
import type { Explained } from '../report.ts';

export const sentence = ({ code, message }: Explained): string => `${message} [${code}]`;

export function heading(text: string, width: number): string[] {
  return paragraph('', text, width).map((line) => styleText('bold', line));
}

/** Shell comments, so that they do no harm when they are pasted with the commands around them. */
export function comment(text: string, width: number): string[] {
  return paragraph('', text, width - 6).map((line) => `    ${styleText('dim', `# ${line}`)}`);
}

/** A long patch goes on a line of its own. If it is still too long, its quotes are closed and opened again at commas. */
export function code(command: string, width: number): string[] {
  const whole = `    ${printable(command)}`;
  const at = whole.lastIndexOf(` -p '{"`);
  if (whole.length <= width || at < 0) return [styleText('cyan', whole)];
  const [first = '', ...parts] = `     ${whole.slice(at)}`.split(/(?<=,)/);
  const lines = [`${whole.slice(0, at)} \\`];
  let line = first;
  for (const part of parts) {
    const isFull = line.length + part.length + 2 > width;
    if (isFull) lines.push(`${line}'\\`);
    line = isFull ? `'${part}` : line + part;
  }
  return [...lines, line].map((each) => styleText('cyan', each));
}

export const GUESS = 'The holder string does not prove that it is this pod. Confirm that in its log first.';

export const WAIT_COST =
  'With enabled or wait, a deleted leader works on until its successor asks, so its shutdown takes longer, and its Lease shows no holder meanwhile. The pod gets a preStop hook.';

export const CONTAINER_CONDITION = `Name a container only if it is the only one that acts as leader, for that lock. ${NO_ELECTOR_SIDECAR}.`;
