/** Build results, kept between runs under the hash of what they were built from. */
import { createHash } from 'node:crypto';
import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { ROOT } from './run.ts';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'lease-handoff');

/** A hash of the files that the globs match, from the project's root, and of any other inputs. */
export function hashOf(globs: string[], ...others: string[]): string {
  const hash = createHash('sha256').update(JSON.stringify(others));
  for (const file of globSync(globs, { cwd: ROOT }).sort()) {
    const full = resolve(ROOT, file);
    if (statSync(full).isFile()) hash.update(`\0${file}\0`).update(readFileSync(full));
  }
  return hash.digest('hex').slice(0, 16);
}

/** The folder that `build` fills, built only if this hash has none. It appears whole or not at all. */
export async function cached(
  name: string,
  hash: string,
  build: (folder: string) => Promise<unknown>,
  cache = CACHE,
): Promise<string> {
  const folder = join(cache, 'builds', `${name}-${hash}`);
  if (existsSync(folder)) return folder;
  await mkdir(join(cache, 'builds'), { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    await chmod(draft, 0o755);
    await build(draft);
    await rename(draft, folder).catch((error: unknown) => {
      // Another process may have finished the same build first.
      if (!existsSync(folder)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}
