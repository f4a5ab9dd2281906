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

/** One word of a command, with the flag before it. */
const SHELL_WORD = /(?:--?[a-z]+ )?(?:'[^']*'|\\.|[^ '\\])+/g;

/** A long command is folded between its words. A patch that is still too long has its quotes closed and opened again. */
export function code(command: string, width: number): string[] {
  const whole = `    ${printable(command)}`;
  if (whole.length <= width) return [styleText('cyan', whole)];
  const lines: string[] = [];
  let line = '   ';
  for (const word of whole.match(SHELL_WORD) ?? []) {
    if (line.trim() !== '' && line.length + word.length + 3 > width) {
      lines.push(`${line} \\`);
      line = '     ';
    }
    const [first = '', ...parts] = /^-p '[^']*'$/.test(word) ? word.split(/(?<=[,:])/) : [word];
    line += ` ${first}`;
    for (const part of parts) {
      const isFull = line.length + part.length + 2 > width;
      if (isFull) lines.push(`${line}'\\`);
      line = isFull ? `'${part}` : line + part;
    }
  }
  return [...lines, line].map((each) => styleText('cyan', each));
}

export const GUESS = 'The holder string does not prove that it is this pod. Confirm that in its log first.';

export const WAIT_COST =
  'With enabled or wait, a deleted leader works on until its successor asks, so its shutdown takes longer, and its Lease shows no holder meanwhile. The pod gets a preStop hook.';

export const CONTAINER_CONDITION = `Name a container only if it is the only one that acts as leader, for that lock. ${NO_ELECTOR_SIDECAR}.`;
