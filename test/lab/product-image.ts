/** The product's images, built from the working tree as a release builds them, for this machine and with a cache. */
import { CONTROLLER_SETTINGS, HOST_ARCHITECTURE, SHIM_SETTINGS } from '../../release/layers.ts';
import { controllerLayers, folderOf, runtimeLayersFor, shimLayer } from '../../release/recipes.ts';
import { DEFAULT_IMAGE } from '../../src/version.ts';
import type { Image } from './images.ts';

/** Node and the npm packages. */
export const runtimeLayers = (): Promise<string[]> =>
  Promise.all(runtimeLayersFor(HOST_ARCHITECTURE).map((layer) => folderOf(layer)));

export async function buildShimImage(): Promise<Image> {
  const layers = [await folderOf(shimLayer(HOST_ARCHITECTURE))];
  return { name: `${DEFAULT_IMAGE}-shim`, layers, ...SHIM_SETTINGS };
}

export async function buildProductImage(): Promise<Image> {
  const layers = await Promise.all(controllerLayers(HOST_ARCHITECTURE).map((layer) => folderOf(layer)));
  return { name: DEFAULT_IMAGE, layers, ...CONTROLLER_SETTINGS };
}
