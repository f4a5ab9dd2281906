/** The page and the plot are drawn from a file of results, so a part that did not run keeps its figures. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { ROOT } from '../../../lab/settings.ts';
import { fillPage } from './page.ts';
import { drawPlot } from './plot.ts';
import { isMeasured, type Results } from './report.ts';

export const DOCS = join(ROOT, 'docs');
const PAGE_FILE = 'performance.md';
const PLOT_FILE = 'performance.svg';
const RESULTS_FILE = 'performance.json';

const readPage = (): string => readFileSync(join(DOCS, PAGE_FILE), 'utf8');

/** For the start of a run, so that it does not fail at its end. */
export function checkPublishable(): void {
  fillPage(readPage(), {});
}

/** `order` names all the parts that there are. */
export async function publish(folder: string, fresh: Results, order: string[]): Promise<void> {
  const style = await resolveConfig(join(DOCS, PAGE_FILE));
  const save = async (file: string, content: string): Promise<void> =>
    writeFileSync(join(folder, file), await format(content, { ...style, filepath: file }));
  const stored = join(folder, RESULTS_FILE);
  const all = existsSync(stored) ? JSON.parse(readFileSync(stored, 'utf8')) : {};
  for (const [name, report] of Object.entries(fresh)) {
    // A lab that cannot measure a part keeps the figures of one that could.
    if (!(name in all) || report.verdicts.some(isMeasured)) all[name] = report;
  }
  const results = Object.fromEntries(order.filter((name) => name in all).map((name) => [name, all[name]]));

  mkdirSync(folder, { recursive: true });
  await save(RESULTS_FILE, JSON.stringify(results));
  writeFileSync(join(folder, PLOT_FILE), drawPlot(results));
  await save(PAGE_FILE, fillPage(readPage(), results));
}
