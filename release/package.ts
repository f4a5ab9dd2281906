/** The npm package, which is the CLI. */
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT, run, scratch } from './run.ts';

/** Fills a folder with the JavaScript that the image holds, from a folder of `buildApp`. `inject` adds `shimImage`. */
export async function writePackage(app: string, folder: string, shimImage: string): Promise<void> {
  await cp(join(app, 'app'), folder, { recursive: true });
  // `check --pre` tries the manifest.
  for (const path of ['bin', 'manifests/install.yaml', 'LICENSE', 'README.md'])
    await cp(join(ROOT, path), join(folder, path), { recursive: true });
  const file = join(folder, 'package.json');
  const manifest = JSON.parse(await readFile(file, 'utf8')) as object;
  await writeFile(file, `${JSON.stringify({ ...manifest, shimImage }, null, 2)}\n`);
}

/** Gives the path of that package's archive, in `out`. */
export async function buildPackage(app: string, out: string, shimImage: string): Promise<string> {
  await using work = await scratch();
  await writePackage(app, work.path, shimImage);
  const name = await run('npm', ['pack', '--loglevel=error', `--pack-destination=${out}`], {
    cwd: work.path,
  });
  return join(out, name.trim());
}
