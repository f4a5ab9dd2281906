/** Output that can be pasted into the docs. */
import { availableParallelism, loadavg } from 'node:os';
import Table from 'cli-table3';

const NO_RULES = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-left`, `${edge}-mid`, `${edge}-right`]);
const MARKDOWN = {
  ...Object.fromEntries([...NO_RULES, 'mid', 'left-mid', 'mid-mid', 'right-mid'].map((part) => [part, ''])),
  left: '|',
  middle: '|',
  right: '|',
};

export function table(head: string[], rows: (string | number)[][]): string {
  const drawn = new Table({ chars: MARKDOWN, style: { border: [] } });
  drawn.push(
    head,
    head.map(() => '---'),
    ...rows,
  );
  return `\n${drawn.toString()}\n`;
}

export const machine = (): string =>
  `${availableParallelism()} cores, load average ${loadavg()
    .map((load) => load.toFixed(1))
    .join(' / ')} over 1 / 5 / 15 minutes`;
