/** Programs and manifests from other people's Go modules. Nothing of theirs is kept in this repository. */
import { mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cached, exec, hashOf } from '../lab/index.ts';

export interface Module {
  path: string;
  version: string;
  /** What `go mod download -json PATH@VERSION` prints as Sum. The module's own go.sum pins the rest. */
  sum: string;
  /** Arguments for `go mod edit`, before the build. */
  modEdits?: string[];
  /** Changes to the source, before the build. Each `from` must be in its file. */
  edits?: { file: string; from: string; to: string }[];
}

/** Optimising would take most of the build's time, and these programs mostly wait for the API server. */
const FLAGS = [
  ...['-mod=mod', '-trimpath', '-buildvcs=false', '-ldflags=-s -w'],
  ...['-gcflags=all=-dwarf=false -N -l', '-gcflags=std=-dwarf=false'],
];
/** Collecting less garbage makes the compiler faster. */
const ENV = { CGO_ENABLED: '0', GOWORK: 'off', GOGC: '400' };

/** The module's folder in Go's cache, which is read-only. */
export async function sourceOf({ path, version, sum }: Module): Promise<string> {
  const report = await exec('go', ['mod', 'download', '-json', `${path}@${version}`]).catch((error) => {
    // Go unpacks a module that asks for a later Go, but then fails, and does not say where the folder is.
    if (/requires go /.test(error.stdout)) return error.stdout as string;
    throw new Error(`Cannot download ${path}@${version}: ${error.stdout}${error.stderr}`, { cause: error });
  });
  const { Zip, Sum } = JSON.parse(report);
  if (Sum !== sum) throw new Error(`${path}@${version} has the checksum ${Sum}, and not ${sum}`);
  return Zip.replace(/\/cache\/download\/(.*)\/@v\/(.*)\.zip$/, '/$1@$2');
}

/** Copies a folder of the module, so that it can be changed. */
export async function copySource(module: Module, folder: string, target: string): Promise<void> {
  const source = join(await sourceOf(module), folder);
  await exec('cp', ['--recursive', '--no-preserve=mode', '--no-target-directory', source, target]);
}

/** An image layer with the module's main package `main`, as /<program>. */
export function programLayer(module: Module, main: string, program: string): Promise<string> {
  return cached(`field-${program}`, hashOf([], JSON.stringify(module), main, ...FLAGS), async (layer) => {
    console.error(`Building ${program} from ${module.path}@${module.version}, which takes minutes`);
    await using work = await mkdtempDisposable(join(tmpdir(), 'field-'));
    await copySource(module, '.', work.path);
    const go = (...args: string[]): Promise<string> => exec('go', args, { cwd: work.path, env: ENV });
    if (module.modEdits) await go('mod', 'edit', ...module.modEdits);
    for (const { file, from, to } of module.edits ?? []) {
      const text = await readFile(join(work.path, file), 'utf8');
      if (!text.includes(from)) throw new Error(`${file} of ${module.path} lacks ${from}`);
      await writeFile(join(work.path, file), text.split(from).join(to));
    }
    await go('build', ...FLAGS, '-o', join(layer, program), main);
  });
}
