/** The kinds of line that the sections of `status` are made of. */
import { styleText } from 'node:util';
import { printable } from '../text.ts';
import type { Explained } from './document.ts';

/** Wraps a text, indented below a heading. */
export type Say = (text: string) => string[];

export const heading = (text: string): string => styleText('bold', printable(text));

export const sentence = ({ code, message }: Explained): string => `${message} [${code}]`;

/** Never wrapped, so that it can be pasted. */
export const code = (line: string): string => `    ${styleText('cyan', printable(line))}`;

/** Stands among commands, and may be pasted with them. */
export const remark = (line: string): string => `    ${styleText('dim', `# ${printable(line)}`)}`;
