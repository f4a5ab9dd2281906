/** What the two images hold, besides the base. Each function fills a folder. The lab builds its images with them too. */
import { cp, glob, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT, run } from './run.ts';

export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];
export const HOST_ARCHITECTURE: Architecture = process.arch === 'arm64' ? 'arm64' : 'amd64';

export const SHIM = 'usr/local/bin/lease-handoff-shim';
/** Every node with a hooked pod pulls the shim's image, and the pod's emptyDir must hold the program twice. */
export const MAX_SHIM_BYTES = 8e6;
/** A number, because the kubelet cannot check runAsNonRoot against a name. */
export const USER = '65532';

export interface ImageSettings {
  entrypoint: string[];
  user: string;
  env?: Record<string, string>;
}

export const SHIM_SETTINGS: ImageSettings = { entrypoint: [`/${SHIM}`], user: USER };
/** V8 then collects garbage sooner, which saves a quarter of the controller's memory. NODE_OPTIONS refuses this flag. */
export const NODE_FLAGS = ['--optimize-for-size'];
export const CONTROLLER_SETTINGS: ImageSettings = {
  entrypoint: ['node', ...NODE_FLAGS, '/app/dist/cli/main.js'],
  user: USER,
  env: { PATH: '/usr/local/bin:/usr/bin' },
};

export async function buildShim(rootfs: string, architecture: Architecture, source = ROOT): Promise<void> {
  await run(join(source, 'shim/build'), [architecture, join(rootfs, SHIM)]);
  // The link is the hook's program where the image is mounted as a volume, so it is relative.
  await symlink(SHIM, join(rootfs, 'shim'));
}

/** No npm package has a native module, so this layer serves every architecture. */
export async function buildDependencies(rootfs: string): Promise<void> {
  const app = join(rootfs, 'app');
  const inputs = ['package.json', 'package-lock.json'];
  for (const file of inputs) await cp(join(ROOT, file), join(app, file));
  const flags = ['--omit=dev', '--ignore-scripts', '--no-bin-links', '--no-audit', '--prefer-offline'];
  await run('npm', ['ci', ...flags], { cwd: app });
  // npm's own record names the registry that this machine uses.
  for (const path of [...inputs, 'node_modules/.package-lock.json'])
    await rm(join(app, path), { recursive: true, force: true });
  // Node never loads these, and they are nearly half of the layer.
  for (const file of await Array.fromAsync(glob('**/*.{d.ts,d.cts,d.mts,map}', { cwd: app })))
    await rm(join(app, file), { recursive: true, force: true });
}

/** Types are the linter's business, so they are not checked here. */
export async function buildApp(rootfs: string, source = ROOT): Promise<void> {
  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  await run(tsc, ['--noCheck', '--outDir', join(rootfs, 'app/dist')], { cwd: source });
  await cp(join(source, 'package.json'), join(rootfs, 'app/package.json'));
}
