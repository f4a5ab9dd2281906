/** The base of the controller's image: Node and what it loads, from the packages of base.yaml. It has no shell. */
import { createHash } from 'node:crypto';
import { cp, glob, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { parse } from 'yaml';
import { type Architecture, USER } from './layers.ts';
import { ROOT, run, scratch } from './run.ts';

/** The maps give each package's SHA-256. */
export interface Pins {
  subdir: string;
  conda: Record<string, string>;
  npm?: Record<string, string>;
}

/** What conda notes of a package that it has installed. */
interface CondaRecord {
  name: string;
  version: string;
  build: string;
  license: string;
  sha256: string;
  extracted_package_dir: string;
}

export async function readPins(): Promise<Record<Architecture, Pins>> {
  return parse(await readFile(join(ROOT, 'release/base.yaml'), 'utf8')) as Record<Architecture, Pins>;
}

async function write(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text);
}

function checkSum(spec: string, found: string, pinned: string): void {
  if (found !== pinned)
    throw new Error(`${spec} has the SHA-256 ${found}, but release/base.yaml pins ${pinned}.`);
}

/** Takes Node, shared libraries and licences from an unpacked package. Of a sysroot, only glibc's core is needed. */
async function copyRuntime(name: string, folder: string, rootfs: string): Promise<void> {
  const places = {
    'usr/bin': ['bin/node'],
    'usr/lib': ['lib/*.so.*', '*/sysroot/lib64/{ld-linux*,libc,libdl,libm,libpthread,librt}.so.*'],
    [`usr/share/licenses/${name}`]: ['LICENSE', '{info,share}/licenses/*'],
  };
  for (const [place, patterns] of Object.entries(places))
    for await (const file of glob(patterns, { cwd: folder }))
      await cp(join(folder, file), join(rootfs, place, basename(file)), {
        recursive: true,
        verbatimSymlinks: true,
      });
}

async function addCondaPackages(rootfs: string, { subdir, conda }: Pins): Promise<void> {
  await using work = await scratch();
  const [file, prefix] = [join(work.path, 'packages.txt'), join(work.path, 'packages')];
  // These alone: the sysroot would bring the kernel's headers, some of whose names are the same on macOS.
  await writeFile(file, Object.keys(conda).join('\n'));
  // The image brings its own glibc and runs elsewhere, so this machine's system does not matter.
  const env = { CONDA_SUBDIR: subdir, CONDA_OVERRIDE_GLIBC: '2.39', CONDA_OVERRIDE_LINUX: '5.10' };
  await run(join(ROOT, 'test/conda-env'), [file, prefix], { env });

  for (const [spec, pinned] of Object.entries(conda)) {
    const path = `conda-meta/${spec.replaceAll('=', '-')}.json`;
    const record = JSON.parse(await readFile(join(prefix, path), 'utf8')) as CondaRecord;
    const { name, version, build, license, sha256 } = record;
    // conda has compared the download with this sum.
    checkSum(spec, sha256, pinned);
    // Not from the prefix: conda writes its path into programs there, so no two builds would be the same.
    await copyRuntime(name, record.extracted_package_dir, rootfs);
    // The SBOM is made from these records.
    await write(join(rootfs, 'usr', path), JSON.stringify({ name, version, build, license, sha256, subdir }));
  }
}

async function addNpmPackage(rootfs: string, spec: string, pinned: string): Promise<void> {
  await using work = await scratch();
  const options = { cwd: work.path };
  const archive = (await run('npm', ['pack', '--loglevel=error', '--prefer-offline', spec], options)).trim();
  const bytes = await readFile(join(work.path, archive));
  checkSum(spec, createHash('sha256').update(bytes).digest('hex'), pinned);
  await run('tar', ['--extract', '--file', archive], options);
  await copyRuntime(spec, join(work.path, 'package'), rootfs);
}

export async function buildBase(rootfs: string, architecture: Architecture): Promise<void> {
  const pins = (await readPins())[architecture];
  await addCondaPackages(rootfs, pins);
  for (const [spec, pinned] of Object.entries(pins.npm ?? {})) await addNpmPackage(rootfs, spec, pinned);

  // Programs look for their loader there, and the loader for libraries.
  for (const name of ['lib', 'lib64']) await symlink('usr/lib', join(rootfs, name));
  await write(join(rootfs, 'etc/passwd'), `nonroot:x:${USER}:${USER}::/:/sbin/nologin\n`);
  await write(join(rootfs, 'etc/group'), `nonroot:x:${USER}:\n`);
}
