/** What `npm run release` refuses before it builds anything. */
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test, type TestContext } from 'node:test';
import { chooseSigner } from '../../../release/cosign.ts';
import { parseRegistry } from '../../../release/registry.ts';
import { readSource } from '../../../release/source.ts';
import { commitAll, git } from '../../lab/checkout.ts';

test('a registry is a host, with or without a port and a path', () => {
  for (const registry of ['registry.example.com', 'registry.example.com:8443/a-b/c_d.e', 'localhost:5000/x'])
    assert.equal(parseRegistry(registry), registry);
  for (const spelling of ['registry.example.com/platform//', 'Registry.Example.COM/platform/'])
    assert.equal(parseRegistry(spelling), 'registry.example.com/platform');
});

for (const [registry, message] of [
  [undefined, /Say where to push/],
  ['', /Say where to push/],
  ['https://registry.example.com/platform', /no scheme/],
  ['oci://registry.example.com/platform', /no scheme/],
  ['platform/team', /a dot or a port/],
  ['registry.example.com/Platform', /lower case/],
  ['registry.example.com/platform:1.0', /no user, tag or digest/],
  ['user:secret@registry.example.com', /no user, tag or digest/],
  ['registry.example.com//platform', /not letters and digits/],
  ['registry.example.com/a b', /not letters and digits/],
  ['registry.example.com/platform@sha256:0123', /no user, tag or digest/],
  ['--insecure', /does not start with a host/],
] as const) {
  test(`the registry ${JSON.stringify(registry)} is refused`, () =>
    assert.throws(() => parseRegistry(registry), message));
}

test("the key is the flag's, or else that of cosign's variable", () => {
  const env = { COSIGN_KEY: 'env://KEY', COSIGN_PASSWORD: '' };
  const choose = (flags: object) => chooseSigner(flags, env, import.meta.dirname);
  assert.deepEqual(choose({}), { kind: 'key', key: 'env://KEY' });
  assert.deepEqual(choose({ key: 'input.test.ts' }), { kind: 'key', key: import.meta.filename });
  assert.throws(() => choose({ key: 'missing.key' }), /no key at .*missing\.key/);
  assert.throws(() => choose({ keyless: true }), /cannot go with/);
  assert.throws(() => chooseSigner({ key: import.meta.filename }, {}, '/'), /Set COSIGN_PASSWORD/);
});

test('signing is keyless only when that is asked for', () => {
  assert.deepEqual(chooseSigner({ keyless: true }, {}, '/'), { kind: 'keyless' });
  assert.throws(() => chooseSigner({}, {}, '/'), /Say how to sign/);
});

const CHART = 'manifests/chart/Chart.yaml';

async function repository(t: TestContext, changes: Record<string, object> = {}): Promise<string> {
  const { path, remove } = mkdtempDisposableSync(join(tmpdir(), 'source-'));
  t.after(remove);
  const version = '1.2.3';
  const files = {
    'package.json': { version },
    'package-lock.json': { version },
    [CHART]: { version, appVersion: version },
    ...changes,
  };
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), JSON.stringify(content));
  }
  await commitAll(path);
  return path;
}

test('a commit needs no tag, but a tag must name its version', async (t) => {
  const root = await repository(t);
  const [commit, date] = (await git(root, 'log', '--format=%H %cI')).trim().split(' ');
  assert.deepEqual(await readSource(root), { version: '1.2.3', commit, time: new Date(date) });
  await git(root, 'tag', 'v1.2.2');
  await assert.rejects(readSource(root), /version 1\.2\.3, but the commit's tag says 1\.2\.2/);
  await git(root, 'tag', 'v1.2.3');
  assert.equal((await readSource(root)).version, '1.2.3');
});

for (const file of ['package.json', 'new.ts']) {
  test(`a checkout with an uncommitted ${file} is refused`, async (t) => {
    const root = await repository(t);
    writeFileSync(join(root, file), '{}');
    await assert.rejects(readSource(root), new RegExp(`Commit or remove.*${file}`, 's'));
  });
}

for (const [changes, message] of [
  [{ 'package.json': { version: '1.2.3+7' } }, /must look like/],
  [{ 'package-lock.json': { version: '1.2.0' } }, /package-lock.json has 1.2.0/],
  [{ [CHART]: { version: '1.2.0', appVersion: '1.2.3' } }, /chart's version is 1.2.0/],
  [{ [CHART]: { version: '1.2.3', appVersion: '1.2.0' } }, /chart's appVersion is 1.2.0/],
] as const) {
  test(`wrong versions are refused: ${message.source}`, async (t) =>
    assert.rejects(readSource(await repository(t, changes)), message));
}
