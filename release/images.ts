/** Builds the two images, for every architecture. */
import { join } from 'node:path';
import { PRODUCT } from '../src/model/names.ts';
import { buildBase } from './base.ts';
import {
  ARCHITECTURES,
  buildDependencies,
  buildShim,
  CONTROLLER_SETTINGS,
  MAX_SHIM_BYTES,
  SHIM_SETTINGS,
} from './layers.ts';
import { type ImageSpec, type Layer, type Layout, packLayer, writeLayout } from './oci.ts';
import { scratch } from './run.ts';
import type { Source } from './source.ts';

export interface Image extends Layout {
  tag: string;
}

export interface Images {
  controller: Image;
  shim: Image;
}

async function layerOf(build: (rootfs: string) => Promise<void>): Promise<Layer> {
  await using rootfs = await scratch();
  await build(rootfs.path);
  return await packLayer(rootfs.path);
}

/** `app` is a folder from `buildApp`. */
export async function buildImages(source: Source, app: string, folder: string): Promise<Images> {
  const javascript = [await layerOf(buildDependencies), await packLayer(app)];
  const controller: ImageSpec['platforms'] = [];
  const shim: ImageSpec['platforms'] = [];
  for (const architecture of ARCHITECTURES) {
    const base = await layerOf((rootfs) => buildBase(rootfs, architecture));
    const program = await layerOf((rootfs) => buildShim(rootfs, architecture));
    if (program.size > MAX_SHIM_BYTES)
      throw new Error(
        `The shim's image for ${architecture} has ${program.size} bytes, over ${MAX_SHIM_BYTES}.`,
      );
    controller.push({ architecture, layers: [base, program, ...javascript] });
    shim.push({ architecture, layers: [program] });
  }

  const write = async (suffix: string, spec: Pick<ImageSpec, 'settings' | 'platforms'>): Promise<Image> => {
    const labels = {
      'org.opencontainers.image.title': PRODUCT + suffix,
      'org.opencontainers.image.version': source.version,
      'org.opencontainers.image.revision': source.commit,
      'org.opencontainers.image.licenses': 'Apache-2.0',
    };
    const tag = source.version + suffix;
    return { tag, ...(await writeLayout(join(folder, tag), { ...spec, labels, created: source.time })) };
  };
  return {
    controller: await write('', { settings: CONTROLLER_SETTINGS, platforms: controller }),
    shim: await write('-shim', { settings: SHIM_SETTINGS, platforms: shim }),
  };
}
