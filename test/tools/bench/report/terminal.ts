import { styleText } from 'node:util';
import Table from 'cli-table3';
import type { Report, Verdict } from './report.ts';

export function showVerdict({ what, measured, target, met }: Verdict): string {
  if (met === undefined) return `${styleText('yellow', 'not measured')} ${what} (${target})`;
  return `${met ? styleText('green', 'met   ') : styleText('red', 'MISSED')} ${what}: ${measured} (${target})`;
}

export function showReport(name: string, { table: [head, ...rows], verdicts }: Report): string {
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  table.push(...rows);
  return ['', styleText('bold', name), table.toString(), ...verdicts.map(showVerdict), ''].join('\n');
}
