/** Writes folders as an OCI image layout. The same content gives the same digests, whoever builds it and when. */
import { createHash } from 'node:crypto';
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Architecture, ImageSettings } from './layers.ts';
import { run, scratch } from './run.ts';

const OCI = 'application/vnd.oci.image';

export interface Layer {
  gzipped: Buffer;
  /** The digest and the size of the archive before compression. */
  diffId: string;
  size: number;
}

export interface ImageSpec {
  settings: ImageSettings;
  labels: Record<string, string>;
  created: Date;
  /** The layers are listed lowest first. */
  platforms: { architecture: Architecture; layers: Layer[] }[];
}

export interface Layout {
  folder: string;
  /** That of the index, which names all platforms. */
  digest: string;
  manifests: Manifest[];
}

interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

/** One platform's image. */
export interface Manifest extends Descriptor {
  platform: { os: string; architecture: Architecture };
}

const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');
const json = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));

/** Root owns every file and any UID can read it, whatever the builder's umask. */
export async function packLayer(rootfs: string): Promise<Layer> {
  await using work = await scratch();
  const file = join(work.path, 'layer.tar');
  const order = ['--format=gnu', '--sort=name', '--hard-dereference', '--mtime=@0'];
  const rights = ['--owner=0', '--group=0', '--numeric-owner', '--mode=u=rwX,go=rX,a-s'];
  await run('tar', ['--create', '--file', file, '--directory', rootfs, ...order, ...rights, '.']);
  const archive = await readFile(file);
  return {
    gzipped: await promisify(gzip)(archive),
    diffId: `sha256:${sha256(archive)}`,
    size: archive.length,
  };
}

async function writeBlob(folder: string, mediaType: string, bytes: Buffer): Promise<Descriptor> {
  const hash = sha256(bytes);
  await writeFile(join(folder, 'blobs/sha256', hash), bytes);
  return { mediaType, digest: `sha256:${hash}`, size: bytes.length };
}

async function writeManifest(
  folder: string,
  { settings, labels, created }: ImageSpec,
  { architecture, layers }: ImageSpec['platforms'][number],
): Promise<Manifest> {
  const platform = { os: 'linux', architecture };
  const config = {
    ...platform,
    created,
    config: {
      User: settings.user,
      Env: Object.entries(settings.env ?? {}).map((pair) => pair.join('=')),
      Entrypoint: settings.entrypoint,
      Labels: labels,
    },
    rootfs: { type: 'layers', diff_ids: layers.map(({ diffId }) => diffId) },
  };
  const manifest = {
    schemaVersion: 2,
    mediaType: `${OCI}.manifest.v1+json`,
    config: await writeBlob(folder, `${OCI}.config.v1+json`, json(config)),
    layers: await Promise.all(
      layers.map(({ gzipped }) => writeBlob(folder, `${OCI}.layer.v1.tar+gzip`, gzipped)),
    ),
  };
  return { ...(await writeBlob(folder, manifest.mediaType, json(manifest))), platform };
}

/** Gives the index's digest. */
async function writeIndex(folder: string, content: object): Promise<string> {
  const index = json({ schemaVersion: 2, mediaType: `${OCI}.index.v1+json`, ...content });
  await writeFile(join(folder, 'index.json'), index);
  await writeFile(join(folder, 'oci-layout'), json({ imageLayoutVersion: '1.0.0' }));
  return `sha256:${sha256(index)}`;
}

export async function writeLayout(folder: string, image: ImageSpec): Promise<Layout> {
  await mkdir(join(folder, 'blobs/sha256'), { recursive: true });
  const manifests = await Promise.all(
    image.platforms.map((platform) => writeManifest(folder, image, platform)),
  );
  return { folder, manifests, digest: await writeIndex(folder, { manifests, annotations: image.labels }) };
}

/** Makes an empty folder a layout with just one of the platforms. */
export async function linkPlatform(layout: Layout, manifest: Manifest, folder: string): Promise<void> {
  await symlink(join(layout.folder, 'blobs'), join(folder, 'blobs'));
  await writeIndex(folder, { manifests: [manifest] });
}
