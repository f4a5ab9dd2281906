/** Debian's packages, downloaded and never installed. */
import { existsSync } from 'node:fs';
import { glob, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run.ts';

/** The first Debian that has Node 24. */
export const DEBIAN = { suite: 'forky', version: 14 };
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
const NEEDS_DEBIAN =
  "The images are made of Debian's packages. Build them on Debian or, on Ubuntu, install debian-archive-keyring " +
  'and set DEBIAN_MIRROR to the URL of a Debian mirror.';

/** The machine's proxies apply. Its hooks and its other indexes do not. */
const WITHOUT_EXTRAS = [
  'APT::Architectures',
  'APT::Default-Release',
  'APT::Update',
  'Acquire::IndexTargets::deb::DEP-11',
  'Acquire::IndexTargets::deb::Translations',
].map((setting) => `#clear ${setting};\n`);

/** DEBIAN_MIRROR, or else the one that this machine uses. */
async function findMirror(): Promise<string> {
  if (!existsSync(KEYRING)) throw new Error(NEEDS_DEBIAN);
  const chosen = process.env.DEBIAN_MIRROR;
  if (chosen && !/^[a-z+]+:\S+$/.test(chosen))
    throw new Error(`DEBIAN_MIRROR must be a URL, not "${chosen}".`);
  if (chosen) return chosen;
  // Other vendors' archives can be named debian too, but they have no suite such as bookworm-updates.
  const sources = await run('apt-get', [
    'indextargets',
    '--no-release-info',
    '--format=$(REPO_URI) $(RELEASE)',
  ]);
  const [mirror] = /^\S+\/debian(\.list)?\/(?= \w+-updates$)/m.exec(sources) ?? [];
  if (!mirror) throw new Error(NEEDS_DEBIAN);
  return mirror;
}

/**
 * Downloads the current version of a package and of all that it depends on, and gives the files' paths.
 * apt checks the signatures. It keeps its state in `folder`, so it needs no root and changes nothing else.
 */
export async function downloadDebs(name: string, architecture: string, folder: string): Promise<string[]> {
  await writeFile(
    join(folder, 'sources.list'),
    `deb [signed-by=${KEYRING}] ${await findMirror()} ${DEBIAN.suite} main\n`,
  );
  await writeFile(join(folder, 'apt.conf'), WITHOUT_EXTRAS.join(''));
  for (const path of ['lists/partial', 'archives/partial', 'empty'])
    await mkdir(join(folder, path), { recursive: true });
  const settings = Object.entries({
    'APT::Architecture': architecture,
    'APT::Architectures::': architecture,
    'Debug::NoLocking': 'true',
    'Dir::Cache': folder,
    'Dir::Etc::Preferences': '/dev/null',
    'Dir::Etc::PreferencesParts': join(folder, 'empty'),
    'Dir::Etc::SourceList': join(folder, 'sources.list'),
    'Dir::Etc::SourceParts': join(folder, 'empty'),
    'Dir::State': folder,
    'Dir::State::status': '/dev/null',
  }).map((setting) => `--option=${setting.join('=')}`);
  const apt = (...args: string[]): Promise<string> =>
    run('apt-get', [`--config-file=${join(folder, 'apt.conf')}`, ...settings, ...args]);
  await apt('update', '--error-on=any');
  await apt('install', '--download-only', '--no-install-recommends', '--yes', name);
  const files = await Array.fromAsync(glob('archives/*.deb', { cwd: folder }));
  return files.sort().map((file) => join(folder, file));
}
