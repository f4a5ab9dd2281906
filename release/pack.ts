/** Packs a folder as an image's layer. The tar of macOS lacks the flags that would make two such archives the same. */
import { createWriteStream } from 'node:fs';
import { lstat, open, readdir, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import tar from 'tar-stream';

/** zlib writes the builder's system at this place in the header. 3 stands for Unix. */
const SYSTEM = { offset: 9, unix: Uint8Array.of(3) };

async function addFolder(pack: tar.Pack, rootfs: string, folder = ''): Promise<void> {
  for (const entry of (await readdir(join(rootfs, folder))).sort()) {
    const [name, path] = [join(folder, entry), join(rootfs, folder, entry)];
    const header = { name, uid: 0, gid: 0, mtime: new Date(0), mode: 0o755 };
    const stats = await lstat(path);
    if (stats.isSymbolicLink()) {
      pack.entry({ ...header, type: 'symlink', linkname: await readlink(path) });
    } else if (stats.isDirectory()) {
      pack.entry({ ...header, type: 'directory' });
      await addFolder(pack, rootfs, name);
    } else {
      pack.entry({ ...header, mode: stats.mode & 0o100 ? 0o755 : 0o644 }, await readFile(path));
    }
  }
}

/** Root owns every file and any UID can read it, whatever the builder's umask. Gives the archive's path. */
export async function packLayer(rootfs: string, archive: string): Promise<string> {
  const pack = tar.pack();
  const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 2 ** 20 });
  await Promise.all([
    pipeline(pack, gzip, createWriteStream(archive)),
    addFolder(pack, rootfs).then(() => pack.finalize()),
  ]);
  await using file = await open(archive, 'r+');
  await file.write(SYSTEM.unix, 0, 1, SYSTEM.offset);
  return archive;
}
