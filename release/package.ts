/** The npm package. */
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT, run, scratch } from './run.ts';

/** Packs the JavaScript that the image holds, from a folder of `buildApp`. Gives the archive's path in `out`. */
export async function buildPackage(app: string, out: string): Promise<string> {
  await using work = await scratch();
  await cp(join(app, 'app'), work.path, { recursive: true });
  for (const path of ['bin', 'LICENSE', 'README.md'])
    await cp(join(ROOT, path), join(work.path, path), { recursive: true });
  const name = await run('npm', ['pack', '--loglevel=error', `--pack-destination=${out}`], {
    cwd: work.path,
  });
  return join(out, name.trim());
}
