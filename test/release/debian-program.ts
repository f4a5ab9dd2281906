import { cp, mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cached, exec } from '../lab/index.ts';

/** The path of a program from a Debian package. It is only unpacked, since an install could start a service. */
export async function debianProgram(debianPackage: string, program: string): Promise<string> {
  const folder = await cached('debian', program, async (out) => {
    await using work = await mkdtempDisposable(join(tmpdir(), 'debian-'));
    const options = { cwd: work.path };
    const download = (): Promise<string> => exec('apt-get', ['download', debianPackage], options);
    await download().catch(() => exec('apt-get', ['update']).then(download));
    await exec('sh', ['-c', 'dpkg-deb --extract ./*.deb .'], options);
    await cp(join(work.path, 'usr/bin', program), join(out, program));
  });
  return join(folder, program);
}
