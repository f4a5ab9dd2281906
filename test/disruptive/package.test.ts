/** The CLI as users install it. It is in this suite because its builds would starve a handover beside it. */
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, mkdtempDisposableSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { api, cluster, exec, openScene, ROOT } from '../lab/index.ts';

const folder = mkdtempDisposableSync(join(tmpdir(), 'package-'));
const inFolder = (...parts: string[]) => join(folder.path, ...parts);
const scene = await openScene('package');
after(folder.remove);
after(scene.close);

// Without the checkout's programs and npm's variables, which would hide a missing dependency.
const PATH = process.env
  .PATH!.split(delimiter)
  .filter((entry) => !entry.includes('node_modules'))
  .join(delimiter);
const unset = Object.keys(process.env).filter((name) =>
  /^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
);
const npm = (cwd: string, ...args: string[]) =>
  exec('env', [...unset.map((name) => `--unset=${name}`), 'npm', ...args, '--prefer-offline', '--no-audit'], {
    cwd,
    env: { PATH },
  });

/** A repository with the working tree's files, so that uncommitted changes are tested too. */
async function commitCopy(repository: string): Promise<void> {
  const files = (await exec('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'])).split(
    '\0',
  );
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(repository, file));
  }
  const git = (...args: string[]) =>
    exec(
      'git',
      ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false', ...args],
      { cwd: repository },
    );
  await git('init');
  await git('add', '.');
  await git('commit', '--no-verify', '--message=Copy');
}

const POD = `apiVersion: v1
kind: Pod
metadata: { name: web, labels: { lease-handoff.io/election: pre-stop } }
spec: { containers: [{ name: app, image: app }] }
`;

async function assertWorks(bin: string): Promise<void> {
  const options = { cwd: folder.path, env: { PATH: bin + delimiter + PATH } };
  for (const cli of [['lease-handoff'], ['kubectl', 'lease-handoff']]) {
    const injected = await cluster.run([...cli, 'inject', '-'], { ...options, input: POD });
    assert.match(injected, /\/\.lease-handoff\/shim/);
    assert.match(await cluster.run([...cli, 'status', '-n', scene.namespace], options), /some-election/);
  }
}

describe('inject and status work, also as a kubectl plugin', { concurrency: true }, () => {
  const repository = inFolder('repository');

  before(async () => {
    await commitCopy(repository);
    await api.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'some-election', namespace: scene.namespace },
      spec: { holderIdentity: 'somebody', leaseDurationSeconds: 3600 },
    });
  });

  test('from npm pack', async () => {
    symlinkSync(join(ROOT, 'node_modules'), join(repository, 'node_modules'));
    const tarball = (await npm(repository, 'pack', '--silent')).trim();
    await npm(
      folder.path,
      'install',
      '--global',
      `--prefix=${inFolder('global')}`,
      join(repository, tarball),
    );
    await assertWorks(inFolder('global/bin'));
  });

  // Not --global, under which npm builds a git URL without its devDependencies.
  test('from a git URL', async () => {
    mkdirSync(inFolder('project'));
    writeFileSync(inFolder('project/package.json'), '{}');
    await npm(inFolder('project'), 'install', `git+file://${repository}`);
    await assertWorks(inFolder('project/node_modules/.bin'));
  });
});
