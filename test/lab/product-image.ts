/** The product's images, built from the working tree with the Dockerfile's layout. */
import { existsSync, readFileSync } from 'node:fs';
import { cp, mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, hashOf } from './cache.ts';
import { exec } from './exec.ts';
import { copyProgram, type Image } from './images.ts';
import { ROOT, type Json } from './settings.ts';

const read = (file: string): Json => JSON.parse(readFileSync(join(ROOT, file), 'utf8'));

const runtimeLayer = (): Promise<string> =>
  cached('runtime', hashOf(['package-lock.json'], process.version), async (folder) => {
    await copyProgram(process.execPath, folder);
    const packages = Object.entries<Json>(read('package-lock.json').packages)
      .filter(([path, { dev }]) => path && !dev && existsSync(join(ROOT, path)))
      .map(([path]) => path);
    await mkdir(join(folder, 'app'));
    await exec('cp', ['--recursive', '--parents', ...packages, join(folder, 'app')]);
  });

/** Types are the linter's business, so they are not checked here. */
const appLayer = (): Promise<string> =>
  cached('app', hashOf(['src/**', 'package*.json', 'tsconfig.json']), async (folder) => {
    await exec(join(ROOT, 'node_modules/.bin/tsc'), ['--noCheck', '--outDir', join(folder, 'app/dist')]);
    await cp(join(ROOT, 'package.json'), join(folder, 'app/package.json'));
  });

export const SHIM = 'usr/local/bin/lease-handoff-shim';

const shimLayer = (): Promise<string> =>
  cached('shim', hashOf(['shim/**', 'Dockerfile']), async (folder) => {
    await exec(join(ROOT, 'shim/build'), [join(folder, SHIM)]);
    await symlink(SHIM, join(folder, 'shim'));
  });

export async function buildShimImage(): Promise<Image> {
  const name = `lease-handoff:${read('package.json').version}-shim`;
  return { name, layers: [await shimLayer()], entrypoint: [`/${SHIM}`], user: '65532' };
}

export async function buildProductImage(): Promise<Image> {
  return {
    name: `lease-handoff:${read('package.json').version}`,
    layers: await Promise.all([runtimeLayer(), shimLayer(), appLayer()]),
    entrypoint: ['node', '/app/dist/cli/main.js'],
    user: '65532',
    env: { PATH: '/usr/local/bin' },
  };
}
