/** Fills the marked places of docs/performance.md. */
import type { Results, Verdict } from './report.ts';

export const PLOT_FILE = 'performance.svg';

function table([head = [], ...rows]: string[][]): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function fill(page: string, name: string, content: string): string {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) throw new Error(`The page needs ${open} and, after it, ${close}`);
  return `${page.slice(0, start)}${open}\n\n${content}\n\n${page.slice(end)}`;
}

function outcome(met: Verdict['met']): string {
  if (met === undefined) return 'not measured';
  return met ? 'met' : '**missed**';
}

/** Throws unless the page has a place for each of these parts. */
export function checkPage(page: string, names: string[]): void {
  for (const name of ['summary', ...names]) fill(page, name, '');
}

export function fillPage(page: string, results: Results): string {
  const verdicts = Object.entries(results).flatMap(([name, report]) =>
    report.verdicts.map(({ what, measured, target, met }) => [
      `\`${name}\``,
      what,
      measured,
      target,
      outcome(met),
    ]),
  );
  const summary = [table([['Part', 'What', 'Measured', 'Target', 'Result'], ...verdicts])];
  if (Object.values(results).some(({ plot }) => plot)) {
    summary.unshift(
      `![The gap or the time to a new leader, for each handover in the tables below](${PLOT_FILE})`,
    );
  }
  return Object.entries(results).reduce(
    (filled, [name, report]) => fill(filled, name, `${table(report.table)}\n\n${report.conditions}`),
    fill(page, 'summary', summary.join('\n\n')),
  );
}
