/** The chart as it is published: it names the registry, and pins both images. */
import { cp, glob, readFile, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { PRODUCT } from '../src/model/names.ts';
import { ROOT, run, scratch } from './run.ts';
import type { Source } from './source.ts';

export interface Pins {
  registry: string;
  controller: string;
  shim: string;
}

/** Comments stay, for `helm show values`. */
async function setIn(file: string, path: string[], value: string): Promise<void> {
  const document = parseDocument(await readFile(file, 'utf8'));
  document.setIn(path, value);
  await writeFile(file, document.toString({ lineWidth: 0 }));
}

/** Gives the path of the archive, which it writes in `out`. */
export async function buildChart({ version, time }: Source, pins: Pins, out: string): Promise<string> {
  await using work = await scratch();
  const chart = work.path;
  await cp(join(ROOT, 'manifests/chart'), chart, { recursive: true });
  await cp(join(ROOT, 'LICENSE'), join(chart, 'LICENSE'));
  await setIn(join(chart, 'values.yaml'), ['registry'], pins.registry);
  await setIn(join(chart, 'Chart.yaml'), ['annotations', 'lease-handoff.io/image-digest'], pins.controller);
  await setIn(join(chart, 'Chart.yaml'), ['annotations', 'lease-handoff.io/shim-digest'], pins.shim);

  // Helm writes the files' times into the archive, and the archive's time into the manifest that it pushes.
  for await (const file of glob(join(chart, '**'))) await utimes(file, time, time);
  await run('helm', ['package', chart, '--destination', out]);
  const archive = join(out, `${PRODUCT}-${version}.tgz`);
  await utimes(archive, time, time);
  return archive;
}
