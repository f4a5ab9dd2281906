/** The table of docs/field.md. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { least, median, most } from '../tools/bench/statistics.ts';
import { ROOT } from '../lab/index.ts';
import type { Controller } from './controller.ts';
import { modesOf } from './copy.ts';
import { ENDINGS, roundsOf, type Outcome } from './results.ts';

export interface Row {
  controller: Controller;
  replicas: number;
  leaseSeconds: number;
  outcomes: Outcome[];
}

const PAGE = join(ROOT, 'docs/field.md');
const PLACE = /(?<=<!-- field:table -->).*(?=<!-- \/field:table -->)/s;

const figure = (seconds: number): string => seconds.toFixed(seconds < 10 ? 1 : 0);

/** The median and the worst of the rounds that were waited out, and a bound for the others. */
function cell(rounds: Outcome[]): string {
  const secondsOf = (over: boolean): number[] =>
    rounds.filter((round) => round.over === over).map(({ seconds }) => seconds);
  const [whole, cutShort] = [secondsOf(false), secondsOf(true)];
  const worst = whole.length > 1 ? ` (${figure(most(whole))})` : '';
  const bound = cutShort.length > 0 ? `; over ${Math.floor(least(cutShort))} in ${cutShort.length}` : '';
  const locks = rounds.flatMap(({ lockSeconds }) => lockSeconds ?? []);
  const lock = locks.length > 0 ? `; lock ${figure(median(locks))} (${figure(most(locks))})` : '';
  return `${figure(median(whole))}${worst}${bound}${lock}`;
}

export function renderTable(rows: Row[]): Promise<string> {
  const head = ['Controller', 'Label', ...ENDINGS.map((each) => each.replace(/./, (c) => c.toUpperCase()))];
  const body = rows.flatMap(({ controller, replicas, leaseSeconds, outcomes }) => {
    const about = [
      `**${controller.name}** ${controller.version}`,
      `${leaseSeconds} s lease${replicas > 1 ? `, ${replicas} replicas` : ''}`,
    ];
    return modesOf(controller).map((mode, index) => [
      about[index] ?? '',
      mode === 'none' ? mode : `\`${mode}\``,
      ...ENDINGS.map((ending) => cell(roundsOf(outcomes, mode, ending))),
    ]);
  });
  const lines = [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
  return format(lines.join('\n'), { parser: 'markdown' });
}

export async function publish(content: string): Promise<void> {
  const page = await readFile(PAGE, 'utf8');
  if (!PLACE.test(page)) throw new Error(`${PAGE} has no marked place for the table`);
  const filled = page.replace(PLACE, () => `\n\n${content}\n\n`);
  await writeFile(PAGE, await format(filled, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
