/** Images made of cached folders, and the ones that the tests share. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { cp, mkdir, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { cached, hashOf } from './cache.ts';
import { CLUSTER_SCRIPT } from './cluster.ts';
import { exec } from './exec.ts';
import { labPath, ROOT } from './settings.ts';

export interface Image {
  name: string;
  /** Folders from `cached`, lowest first. Their names stand for their content. */
  layers: string[];
  entrypoint: string[];
  user?: string;
  env?: Record<string, string>;
}

const loading = new Map<string, Promise<string>>();

/** Loads the image unless the lab has that very one, and gives its name. */
export function loadImage(image: Image): Promise<string> {
  const record = labPath('images', encodeURIComponent(image.name));
  const description = JSON.stringify(image);
  if (existsSync(record) && readFileSync(record, 'utf8') === description) return Promise.resolve(image.name);

  const variables = Object.entries(image.env ?? {}).map((pair) => pair.join('='));
  const env = { IMAGE_USER: image.user ?? '0', IMAGE_ENV: variables.join('\n') };
  const args = ['image', image.name, image.layers.join(':'), ...image.entrypoint];
  const load =
    loading.get(description) ??
    exec(CLUSTER_SCRIPT, args, { env })
      .then(() => writeFileSync(record, description))
      .then(() => image.name)
      .finally(() => loading.delete(description));
  loading.set(description, load);
  return load;
}

/** Copies a dynamically linked program to /usr/local/bin of `rootfs`, and the libraries that it needs. */
export async function copyProgram(program: string, rootfs: string): Promise<void> {
  const copy = (from: string, to: string): Promise<void> => cp(from, join(rootfs, to), { dereference: true });
  await copy(program, join('usr/local/bin', basename(program)));
  for (const [library] of (await exec('ldd', [program])).matchAll(/\/.*(?= \(0x)/g)) {
    // conda's programs look for their own libraries in ../lib.
    await copy(library, /^(\/usr)?\/lib/.test(library) ? library : join('usr/local/lib', basename(library)));
  }
}

const building = new Map<string, Promise<string>>();

/** A layer with the Go program of test/apps/<app>, as /<program>. */
export function goLayer(app: string, program: string): Promise<string> {
  const flags = ['-trimpath', '-buildvcs=false', '-ldflags=-s -w'];
  const layer =
    building.get(`${app}/${program}`) ??
    cached(app, hashOf([`test/apps/${app}/**`], program), (folder) =>
      exec('go', ['build', ...flags, '-o', join(folder, program), '.'], {
        cwd: join(ROOT, 'test/apps', app),
        env: { CGO_ENABLED: '0' },
      }),
    );
  building.set(`${app}/${program}`, layer);
  return layer;
}

export const busyboxLayer = (): Promise<string> =>
  cached('busybox', hashOf(['/bin/busybox']), async (folder) => {
    await mkdir(join(folder, 'bin'));
    await cp('/bin/busybox', join(folder, 'bin/busybox'));
    const applets = (await exec('/bin/busybox', ['--list'])).trim().split('\n');
    for (const applet of applets)
      if (applet !== 'busybox') await symlink('busybox', join(folder, 'bin', applet));
  });

/** As root, with every applet in /bin. With no command it waits for SIGTERM. */
export const busyboxImage = async (): Promise<string> =>
  loadImage({
    name: 'lab.test/busybox:1',
    layers: [await busyboxLayer()],
    entrypoint: ['/bin/sh', '-c', 'trap exit TERM; sleep 2147483647 & wait'],
  });

export const electorLayer = (): Promise<string> => goLayer('client-go', 'elector');

/** test/apps/client-go as /elector, for user 65532. The image holds nothing else, unless `shell` adds busybox. */
export const electorImage = async ({ shell = false } = {}): Promise<string> =>
  loadImage({
    name: `lab.test/client-go:${shell ? 'shell' : '1'}`,
    layers: [await electorLayer(), ...(shell ? [await busyboxLayer()] : [])],
    entrypoint: ['/elector'],
    user: '65532',
  });
