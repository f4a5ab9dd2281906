/** The base of the controller's image: Debian's Node and what it loads. It has no shell and no package manager. */
import { glob, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { DEBIAN, downloadDebs } from './debian.ts';
import { type Architecture, USER } from './layers.ts';
import { run, scratch } from './run.ts';

/** Node's package depends on these, but Node does not load them. */
const UNUSED_PACKAGES = ['node-corepack', 'libc-gconv-modules-extra'];
/** The licences stay. */
const UNUSED_FILES = ['usr/share/{bug,doc-base,gcc,gdb,lintian,man}', 'usr/share/doc/*/!(copyright)'];

async function write(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text);
}

export async function buildBase(rootfs: string, architecture: Architecture): Promise<void> {
  await using work = await scratch();
  for (const deb of await downloadDebs('nodejs', architecture, work.path)) {
    const [name = ''] = basename(deb).split('_');
    if (UNUSED_PACKAGES.includes(name)) continue;
    await run('dpkg-deb', ['--extract', deb, rootfs]);
    // Scanners tell from these records, and from os-release, which of Debian's advisories apply.
    await write(join(rootfs, 'var/lib/dpkg/status.d', name), await run('dpkg-deb', ['--field', deb]));
  }
  for (const path of await Array.fromAsync(glob(UNUSED_FILES, { cwd: rootfs })))
    await rm(join(rootfs, path), { recursive: true, force: true });

  // Programs look for their loader outside /usr.
  for (const name of architecture === 'amd64' ? ['lib', 'lib64'] : ['lib'])
    await symlink(`usr/${name}`, join(rootfs, name));
  const release = `ID=debian\nVERSION_ID=${DEBIAN.version}\nVERSION_CODENAME=${DEBIAN.suite}\n`;
  await write(join(rootfs, 'etc/os-release'), release);
  await write(join(rootfs, 'etc/passwd'), `nonroot:x:${USER}:${USER}::/:/sbin/nologin\n`);
  await write(join(rootfs, 'etc/group'), `nonroot:x:${USER}:\n`);
}
