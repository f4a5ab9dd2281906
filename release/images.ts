/** Builds the two images, for every architecture. The same content gives the same digests, whoever builds it and when. */
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { PRODUCT } from '../src/model/names.ts';
import { buildBase } from './base.ts';
import {
  type Architecture,
  ARCHITECTURES,
  buildDependencies,
  buildShim,
  CONTROLLER_SETTINGS,
  type ImageSettings,
  MAX_SHIM_BYTES,
  SHIM_SETTINGS,
} from './layers.ts';
import { run, scratch } from './run.ts';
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
  /** Of the tag and the title. */
  suffix: string;
  settings: ImageSettings;
  /** The layers are archives, lowest first. */
  platforms: { architecture: Architecture; layers: string[] }[];
}

/** Root owns every file and any UID can read it, whatever the builder's umask. Gives the archive's path. */
export async function packLayer(rootfs: string, archive: string): Promise<string> {
  const order = ['--format=gnu', '--sort=name', '--hard-dereference', '--mtime=@0'];
  const rights = ['--owner=0', '--group=0', '--numeric-owner', '--mode=u=rwX,go=rX,a-s'];
  await run('tar', ['--create', '--file', archive, '--directory', rootfs, ...order, ...rights, '.']);
  return archive;
}

/** Gives the digest of what crane has written. */
async function crane(...args: string[]): Promise<string> {
  const printed = (await run('crane', args)).trim();
  return printed.slice(printed.lastIndexOf('@') + 1);
}

const flags = (flag: string, pairs: Record<string, string>): string[] =>
  Object.entries(pairs).map(([key, value]) => `${flag}=${key}=${value}`);

async function assemble(recipe: Recipe, source: Source, staging: string): Promise<Image> {
  const { suffix, settings } = recipe;
  const labels = {
    'org.opencontainers.image.title': PRODUCT + suffix,
    'org.opencontainers.image.version': source.version,
    'org.opencontainers.image.revision': source.commit,
    'org.opencontainers.image.created': source.time.toISOString(),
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
  return { tag: source.version + suffix, staging, digest, platforms };
}

/** `app` is a folder from `buildApp`. */
export async function buildImages(source: Source, app: string, staging: string): Promise<Images> {
  await using work = await scratch();
  const layerOf = async (name: string, build: (rootfs: string) => Promise<void>): Promise<string> => {
    await using rootfs = await scratch();
    await build(rootfs.path);
    return await packLayer(rootfs.path, join(work.path, name));
  };

  const javascript = [
    await layerOf('dependencies', buildDependencies),
    await packLayer(app, join(work.path, 'app')),
  ];
  const controller: Recipe = { suffix: '', settings: CONTROLLER_SETTINGS, platforms: [] };
  const shim: Recipe = { suffix: '-shim', settings: SHIM_SETTINGS, platforms: [] };
  for (const architecture of ARCHITECTURES) {
    const base = await layerOf(`base-${architecture}`, (rootfs) => buildBase(rootfs, architecture));
    const program = await layerOf(`shim-${architecture}`, (rootfs) => buildShim(rootfs, architecture));
    const { size } = await stat(program);
    if (size > MAX_SHIM_BYTES)
      throw new Error(`The shim's image for ${architecture} has ${size} bytes, over ${MAX_SHIM_BYTES}.`);
    controller.platforms.push({ architecture, layers: [base, program, ...javascript] });
    shim.platforms.push({ architecture, layers: [program] });
  }
  return {
    controller: await assemble(controller, source, staging),
    shim: await assemble(shim, source, staging),
  };
}
