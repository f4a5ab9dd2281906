import { startOfLine } from './layout.ts';

/** A parser names the rule that a line breaks. These are the usual reasons why it does. */
const HINTS: [RegExp, string][] = [
  [/\{\{/, 'If this is a template, render it first'],
  [/\u00A0/, 'The line has a no-break space: type a plain one'],
  [/^\s*```/, 'Remove the Markdown fence'],
  [/^\s*\/\//, 'Neither YAML nor JSON has // comments'],
];

export function withHint(message: string, text: string, offset: number): string {
  const line = text.slice(startOfLine(text, offset), text.indexOf('\n', offset));
  const [, hint] = HINTS.find(([pattern]) => pattern.test(line)) ?? [];
  return hint ? `${message}. ${hint}` : message;
}
