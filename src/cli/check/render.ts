import { styleText } from 'node:util';
import { count, paragraph } from '../text.ts';
import type { CheckResult } from './runner.ts';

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
