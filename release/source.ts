/** The commit that is released. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { run } from './run.ts';

export interface Source {
  version: string;
  commit: string;
  /** The commit's. Everything that is built bears it, so that a second build is the same. */
  time: Date;
}

/** SemVer without build metadata, since an image's tag cannot hold a plus sign. */
const VERSION = /^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/;

/** Refuses a checkout that differs from its commit, or that does not agree with itself on the version. */
export async function readSource(root: string): Promise<Source> {
  const git = async (...args: string[]): Promise<string> => (await run('git', args, { cwd: root })).trimEnd();
  const read = async (file: string): Promise<Record<string, unknown>> =>
    parse(await readFile(join(root, file), 'utf8')) as Record<string, unknown>;

  const changes = await git('status', '--porcelain', '--untracked-files=normal');
  if (changes)
    throw new Error(`A release is built from a commit. Commit or remove these changes:\n${changes}`);

  const version = String((await read('package.json')).version);
  if (!VERSION.test(version))
    throw new Error(`package.json has the version ${version}. It must look like 1.2.3 or 1.2.3-rc.1.`);

  const chart = await read('manifests/chart/Chart.yaml');
  const tags = (await git('tag', '--points-at', 'HEAD', '--list', 'v[0-9]*')).split('\n').filter(Boolean);
  const others = {
    'package-lock.json has': (await read('package-lock.json')).version,
    "the chart's version is": chart.version,
    "the chart's appVersion is": chart.appVersion,
    "the commit's tag says": tags.includes(`v${version}`) ? version : (tags[0]?.slice(1) ?? version),
  };
  for (const [where, other] of Object.entries(others))
    if (other !== version)
      throw new Error(`package.json has the version ${version}, but ${where} ${String(other)}.`);

  const seconds = Number(await git('log', '--max-count=1', '--no-show-signature', '--format=%ct'));
  return { version, commit: await git('rev-parse', 'HEAD'), time: new Date(seconds * 1000) };
}
