/** The chart as it is published: it names the registry, and pins both images. */
import { cp, glob, readFile, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { GROUP, PRODUCT } from '../src/model/names.ts';
import type { Images } from './images.ts';
import { imageRepository } from './registry.ts';
import { ROOT, run, scratch } from './run.ts';
import type { Source } from './source.ts';

export interface Pins {
  registry: string;
  /** The controller's. The shim's has `-shim` after it. */
  tag: string;
  /** Images that are loaded into a node get other digests there, so they go by their tag alone. */
  digests?: { controller: string; shim: string };
}

/** Says where the images were pushed, whatever the value `registry` is. */
export const REGISTRY_ANNOTATION = `${GROUP}/registry`;
export const CHART = join(ROOT, 'manifests/chart');

export const pinsOf = (registry: string, { controller, shim }: Images): Pins => ({
  registry,
  tag: controller.tag,
  digests: { controller: controller.digest, shim: shim.digest },
});

/** The shim's image, as that chart names it. */
export const shimImageOf = ({ registry, tag, digests }: Pins): string =>
  `${imageRepository(registry)}:${tag}-shim${digests ? `@${digests.shim}` : ''}`;

/** Comments stay, for `helm show values`. */
async function setIn(file: string, path: string[], value: string): Promise<void> {
  const document = parseDocument(await readFile(file, 'utf8'));
  document.setIn(path, value);
  await writeFile(file, document.toString({ lineWidth: 0 }));
}

/** Gives the path of the archive, which it writes in `out`. */
export async function buildChart(
  { version, time }: Pick<Source, 'version' | 'time'>,
  pins: Pins,
  out: string,
): Promise<string> {
  await using work = await scratch();
  const chart = work.path;
  await cp(CHART, chart, { recursive: true });
  await cp(join(ROOT, 'LICENSE'), join(chart, 'LICENSE'));
  await setIn(join(chart, 'values.yaml'), ['registry'], pins.registry);
  const annotations = {
    [REGISTRY_ANNOTATION]: pins.registry,
    [`${GROUP}/image-tag`]: pins.tag,
    [`${GROUP}/image-digest`]: pins.digests?.controller,
    [`${GROUP}/shim-digest`]: pins.digests?.shim,
  };
  for (const [key, value] of Object.entries(annotations))
    if (value) await setIn(join(chart, 'Chart.yaml'), ['annotations', key], value);

  // Helm writes the files' times into the archive, and the archive's time into the manifest that it pushes.
  for await (const file of glob(join(chart, '**'))) await utimes(file, time, time);
  await run('helm', ['package', chart, '--destination', out]);
  const archive = join(out, `${PRODUCT}-${version}.tgz`);
  await utimes(archive, time, time);
  return archive;
}
