/** Builds the two images. The same content gives the same digests, whoever builds it and when. */
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { PRODUCT } from '../src/model/names.ts';
import { hashOf } from './cache.ts';
import {
  type Architecture,
  CONTROLLER_SETTINGS,
  type ImageSettings,
  MAX_SHIM_BYTES,
  SHIM,
  SHIM_SETTINGS,
} from './layers.ts';
import { archiveOf, controllerLayers, folderOf, shimLayer } from './recipes.ts';
import { run } from './run.ts';
import type { Source } from './source.ts';

export interface Image {
  tag: string;
  /** The repository that has it until it is published. */
  staging: string;
  /** That of the index, which names all platforms. */
  digest: string;
  platforms: { architecture: Architecture; digest: string }[];
}

export interface Images {
  controller: Image;
  shim: Image;
}

interface Recipe {
  /** Of the title. */
  suffix: string;
  settings: ImageSettings;
  /** The layers are archives, lowest first. */
  platforms: { architecture: Architecture; layers: string[] }[];
}

export interface Build {
  /** Without a commit, the images are the working tree's, and are tagged by their content. */
  source: Source | Pick<Source, 'version'>;
  architectures: readonly Architecture[];
  /** Where built layers are kept. The default is the user's cache. */
  cache?: string;
}

/** Gives the digest of what crane has written. */
async function crane(...args: string[]): Promise<string> {
  const printed = (await run('crane', args)).trim();
  return printed.slice(printed.lastIndexOf('@') + 1);
}

const flags = (flag: string, pairs: Record<string, string>): string[] =>
  Object.entries(pairs).map(([key, value]) => `${flag}=${key}=${value}`);

async function assemble(
  recipe: Recipe,
  source: Build['source'],
  staging: string,
): Promise<Omit<Image, 'tag'>> {
  const { suffix, settings } = recipe;
  const labels = {
    'org.opencontainers.image.title': PRODUCT + suffix,
    'org.opencontainers.image.version': source.version,
    ...('commit' in source && {
      'org.opencontainers.image.revision': source.commit,
      'org.opencontainers.image.created': source.time.toISOString(),
    }),
    'org.opencontainers.image.licenses': 'Apache-2.0',
  };
  const config = [
    `--entrypoint=${settings.entrypoint.join(',')}`,
    `--user=${settings.user}`,
    ...flags('--env', settings.env ?? {}),
    ...flags('--label', labels),
  ];
  const platforms = [];
  for (const { architecture, layers } of recipe.platforms) {
    const files = layers.map((layer) => `--new_layer=${layer}`);
    const bare = await crane('append', '--oci-empty-base', `--new_tag=${staging}`, ...files);
    const digest = await crane(
      'mutate',
      `${staging}@${bare}`,
      `--set-platform=linux/${architecture}`,
      ...config,
    );
    platforms.push({ architecture, digest });
  }
  const manifests = platforms.map(({ digest }) => `--manifest=${staging}@${digest}`);
  const digest = await crane('index', 'append', `--tag=${staging}`, ...manifests);
  return { staging, digest, platforms };
}

export async function buildImages({ source, architectures, cache }: Build, staging: string): Promise<Images> {
  const big: Recipe = { suffix: '', settings: CONTROLLER_SETTINGS, platforms: [] };
  const small: Recipe = { suffix: '-shim', settings: SHIM_SETTINGS, platforms: [] };
  for (const architecture of architectures) {
    const layers = [];
    for (const layer of controllerLayers(architecture)) layers.push(await archiveOf(layer, cache));
    big.platforms.push({ architecture, layers });

    const { size } = await stat(join(await folderOf(shimLayer(architecture), cache), SHIM));
    if (size > MAX_SHIM_BYTES)
      throw new Error(`The shim for ${architecture} has ${size} bytes, over ${MAX_SHIM_BYTES}.`);
    small.platforms.push({ architecture, layers: [await archiveOf(shimLayer(architecture), cache)] });
  }
  console.error('Assembling the images');
  const controller = await assemble(big, source, staging);
  const shim = await assemble(small, source, staging);
  const content = hashOf([], controller.digest, shim.digest);
  const tag = 'commit' in source ? source.version : `${source.version}-${content}`;
  return { controller: { ...controller, tag }, shim: { ...shim, tag: tag + small.suffix } };
}

/** Writes the image as `docker save` would, with this name. It must have one platform. */
export async function saveImage({ staging, platforms }: Image, name: string, file: string): Promise<void> {
  await crane('mutate', `${staging}@${platforms[0]?.digest ?? ''}`, `--tag=${name}`, `--output=${file}`);
}
