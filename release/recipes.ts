/** Which layers the images have, and what each is built from. A layer is built again only when that changes. */
import { join } from 'node:path';
import { buildBase } from './base.ts';
import { cached, hashOf } from './cache.ts';
import { type Architecture, buildApp, buildDependencies, buildShim } from './layers.ts';
import { packLayer } from './pack.ts';

interface Layer {
  name: string;
  /** For the line of progress. */
  what: string;
  /** Globs, from the project's root. */
  inputs: string[];
  build: (rootfs: string) => Promise<void>;
}

export const shimLayer = (architecture: Architecture): Layer => ({
  name: `shim-${architecture}`,
  what: `the shim for ${architecture}`,
  inputs: ['shim/**', 'environment.yml'],
  build: (rootfs) => buildShim(rootfs, architecture),
});

export const APP_LAYER: Layer = {
  name: 'app',
  what: 'the controller',
  inputs: ['src/**', 'package*.json', 'tsconfig.json'],
  build: buildApp,
};

/** Node and the npm packages. */
export const runtimeLayersFor = (architecture: Architecture): Layer[] => [
  {
    name: `base-${architecture}`,
    what: `Node for ${architecture}`,
    inputs: ['release/base.{ts,yaml}'],
    build: (rootfs) => buildBase(rootfs, architecture),
  },
  { name: 'dependencies', what: 'the npm packages', inputs: ['package-lock.json'], build: buildDependencies },
];

/** Lowest first. */
export const controllerLayers = (architecture: Architecture): Layer[] => [
  ...runtimeLayersFor(architecture),
  shimLayer(architecture),
  APP_LAYER,
];

const hashFor = ({ inputs }: Layer, ...more: string[]): string =>
  hashOf(['release/layers.ts', ...inputs, ...more]);

export const folderOf = (layer: Layer, cache?: string): Promise<string> =>
  cached(layer.name, hashFor(layer), layer.build, cache);

export async function archiveOf(layer: Layer, cache?: string): Promise<string> {
  const file = 'layer.tar.gz';
  const pack = async (out: string): Promise<void> => {
    console.error(`Building the layer with ${layer.what}`);
    await packLayer(await folderOf(layer, cache), join(out, file));
  };
  return join(await cached(`packed-${layer.name}`, hashFor(layer, 'release/pack.ts'), pack, cache), file);
}
