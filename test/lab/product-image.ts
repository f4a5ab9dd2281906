/** The product's images, built from the working tree as a release builds them, for this machine and with a cache. */
import { buildBase } from '../../release/base.ts';
import {
  buildApp,
  buildDependencies,
  buildShim,
  CONTROLLER_SETTINGS,
  HOST_ARCHITECTURE,
  SHIM_SETTINGS,
} from '../../release/layers.ts';
import { DEFAULT_IMAGE } from '../../src/version.ts';
import { cached, hashOf } from './cache.ts';
import type { Image } from './images.ts';

const layer = (name: string, inputs: string[], build: (rootfs: string) => Promise<void>): Promise<string> =>
  cached(name, hashOf(['release/layers.ts', ...inputs]), build);

/** Node and the npm packages. */
export const runtimeLayers = (): Promise<string[]> =>
  Promise.all([
    layer('base', ['release/base.{ts,yaml}'], (rootfs) => buildBase(rootfs, HOST_ARCHITECTURE)),
    layer('dependencies', ['package-lock.json'], buildDependencies),
  ]);

const shimLayer = (): Promise<string> =>
  layer('shim', ['shim/**'], (rootfs) => buildShim(rootfs, HOST_ARCHITECTURE));

const appLayer = (): Promise<string> => layer('app', ['src/**', 'package*.json', 'tsconfig.json'], buildApp);

export async function buildShimImage(): Promise<Image> {
  return { name: `${DEFAULT_IMAGE}-shim`, layers: [await shimLayer()], ...SHIM_SETTINGS };
}

export async function buildProductImage(): Promise<Image> {
  const layers = await Promise.all([runtimeLayers(), shimLayer(), appLayer()]);
  return { name: DEFAULT_IMAGE, layers: layers.flat(), ...CONTROLLER_SETTINGS };
}
