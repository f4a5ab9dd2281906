/** The table of docs/field.md. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { median } from '../tools/bench/statistics.ts';
import { ROOT } from '../lab/index.ts';
import { ENDINGS, type Ending } from './trial.ts';

export interface Outcome {
  ending: Ending;
  /** How long the work stood still. */
  seconds: number;
  /** How many pieces were never done. */
  lost: number;
}

export interface Row {
  name: string;
  version: string;
  replicas: number;
  leaseSeconds: number;
  /** The first has no settings of ours. */
  runs: { settings: string; outcomes: Outcome[] }[];
}

const PAGE = join(ROOT, 'docs/field.md');
const PLACE = /(?<=<!-- field:table -->).*(?=<!-- \/field:table -->)/s;

function cell(outcomes: Outcome[], ending: string): string {
  const rounds = outcomes.filter((outcome) => outcome.ending === ending);
  const lost = median(rounds.map((round) => round.lost));
  return `${median(rounds.map(({ seconds }) => seconds)).toFixed(1)} s${lost > 0 ? `, ${lost} lost` : ''}`;
}

export function renderTable(rows: Row[]): Promise<string> {
  const endings = Object.keys(ENDINGS);
  const head = [
    'Controller',
    'Replicas',
    'Lease',
    'Settings',
    ...endings.map((ending) => ending.replace(/./, (first) => first.toUpperCase())),
  ];
  const body = rows.flatMap(({ name, version, replicas, leaseSeconds, runs }) =>
    runs.map(({ settings, outcomes }) => [
      ...(settings
        ? ['', '', '', `\`${settings}\``]
        : [`${name} ${version}`, replicas, `${leaseSeconds} s`, 'none']),
      ...endings.map((ending) => cell(outcomes, ending)),
    ]),
  );
  const lines = [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
  return format(lines.join('\n'), { parser: 'markdown' });
}

export async function publish(content: string): Promise<void> {
  const page = await readFile(PAGE, 'utf8');
  if (!PLACE.test(page)) throw new Error(`${PAGE} has no marked place for the table`);
  const filled = page.replace(PLACE, () => `\n\n${content}\n\n`);
  await writeFile(PAGE, await format(filled, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
