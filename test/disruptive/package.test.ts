/** The CLI as users install it. It is in this suite because its builds would starve a handover beside it. */
import assert from 'node:assert/strict';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { buildApp } from '../../release/layers.ts';
import { buildPackage } from '../../release/package.ts';
import { commitAll, commitCopy } from '../lab/checkout.ts';
import { api, cluster, exec, openScene } from '../lab/index.ts';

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
const npm = (...args: string[]) =>
  exec('env', [...unset.map((name) => `--unset=${name}`), 'npm', ...args, '--prefer-offline', '--no-audit'], {
    cwd: folder.path,
    env: { PATH },
  });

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

  test("from a release's package", async () => {
    await buildApp(inFolder('compiled'));
    const archive = await buildPackage(inFolder('compiled'), folder.path, 'registry.example.com/shim:1');
    await npm('install', '--global', `--prefix=${inFolder('packed')}`, archive);
    await assertWorks(inFolder('packed/bin'));
  });

  // Twice, because npm can succeed at a first install from git and still fail to replace it.
  test('from a git URL, also over an earlier install', async () => {
    const install = (...flags: string[]) =>
      npm('install', '--global', `--prefix=${inFolder('git')}`, ...flags, `git+file://${repository}`);
    await install('--ignore-scripts');
    await exec(inFolder('git/bin/lease-handoff'), ['--version']);
    await commitAll(repository);
    await install('--no-ignore-scripts');
    await assertWorks(inFolder('git/bin'));
  });
});
