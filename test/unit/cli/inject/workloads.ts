/** Whole manifests of made-up controllers, and those in the folder that MANIFEST_CORPUS names. */
import { globSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

function readManifests(folder: string, { ours }: { ours: boolean }) {
  const files = globSync('*.yaml', { cwd: folder }).sort();
  if (files.length === 0) throw new Error(`${folder} has no *.yaml files`);
  return files.map((file) => ({
    name: basename(file, '.yaml'),
    text: readFileSync(join(folder, file), 'utf8'),
    ours,
  }));
}

const corpus = process.env.MANIFEST_CORPUS;

export const workloadFiles = [
  ...readManifests(join(import.meta.dirname, '../testdata/workloads'), { ours: true }),
  ...(corpus ? readManifests(corpus, { ours: false }) : []),
];
