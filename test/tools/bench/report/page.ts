/** Fills the marked places of docs/performance.md. */
import type { Results } from './report.ts';
import { costTable, gapTable, newLeaderTable, type Table, targetTable } from './tables.ts';

function markdown([head = [], ...rows]: Table): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

/** Names the day and the machine of most parts, and then each part that was measured on another. */
function machine(results: Results): string {
  const byMachine = Map.groupBy(Object.entries(results), ([, { conditions }]) =>
    conditions.replace(/ \(\w+% busy\)/, ''),
  );
  return [...byMachine]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([conditions, parts], i) =>
      i === 0 ? conditions : `Except ${parts.map(([name]) => `\`${name}\``).join(', ')}. ${conditions}`,
    )
    .join('\n\n');
}

function fill(page: string, [name, content]: [string, string]): string {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) throw new Error(`The page needs ${open} and, after it, ${close}`);
  return `${page.slice(0, start)}${open}\n\n${content}\n\n${page.slice(end)}`;
}

/** Throws if the page lacks one of the places. */
export function fillPage(page: string, results: Results): string {
  return Object.entries({
    machine: machine(results),
    gap: markdown(gapTable(results)),
    'new-leader': markdown(newLeaderTable(results)),
    costs: markdown(costTable(results)),
    targets: markdown(targetTable(results)),
  }).reduce(fill, page);
}
