/** The post-renderer, installed in and run by the real Helm. */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parse, parseAllDocuments } from 'yaml';
import { VERSION } from '../../../src/version.ts';

const ROOT = join(import.meta.dirname, '../../..');
const PLUGIN = join(ROOT, 'manifests/helm-plugin');
const home = mkdtempSync(join(tmpdir(), 'helm plugin '));
const env = {
  ...process.env,
  HELM_DATA_HOME: home,
  HELM_PLUGINS: join(home, 'plugins'),
  PATH: `${home}/bin:${process.env.PATH}`,
};

const workload = (apiVersion, kind, name, annotations = {}) => ({
  apiVersion,
  kind,
  metadata: { name, annotations },
  spec: { template: { spec: { containers: [{ name: 'app', image: 'app', args: ['on', '0440'] }] } } },
});

before(() => {
  mkdirSync(join(home, 'bin'));
  symlinkSync(join(ROOT, 'src/cli/main.ts'), join(home, 'main.ts'));
  writeFileSync(join(home, 'bin/lease-handoff'), '#!/bin/sh\nexec node "${0%/*}/../main.ts" "$@"\n', {
    mode: 0o755,
  });
  mkdirSync(join(home, 'chart/templates'), { recursive: true });
  writeFileSync(join(home, 'chart/Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\n');
  for (const object of [
    workload('apps/v1', 'Deployment', 'operator'),
    workload('apps/v1', 'DaemonSet', 'agent'),
    workload('batch/v1', 'Job', 'migrate', { 'helm.sh/hook': 'pre-install' }),
  ]) {
    writeFileSync(join(home, `chart/templates/${object.metadata.name}.yaml`), JSON.stringify(object));
  }
  const { status, stderr } = spawnSync('helm', ['plugin', 'install', PLUGIN], { env, encoding: 'utf8' });
  assert.equal(status, 0, stderr);
});
after(() => rmSync(home, { recursive: true }));

const command = (flags) => [
  ...['template', join(home, 'chart'), '--post-renderer', 'lease-handoff'],
  ...flags.flatMap((flag) => ['--post-renderer-args', flag]),
];

function templates(...flags) {
  const { status, stdout, stderr } = spawnSync('helm', command(flags), { env, encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  const objects = parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS());
  return Object.fromEntries(objects.map(({ metadata, spec }) => [metadata.name, spec.template]));
}

const modes = (all) =>
  ['operator', 'agent', 'migrate'].map((name) => all[name].metadata?.labels['lease-handoff.io/election']);

test('it hooks the Deployment, and leaves the DaemonSet and the hook Job alone', () => {
  const all = templates('--election=pre-stop', '--image=example.com/shim:1');
  assert.deepEqual(modes(all), ['pre-stop', undefined, undefined]);
  assert.equal(all.operator.spec.initContainers[0].image, 'example.com/shim:1');
  assert.deepEqual(all.operator.spec.containers[0].args, ['on', '0440']);
});

test('--only replaces that choice', () => {
  assert.deepEqual(modes(templates('--election', 'observe', '--only=ds/a*,job')), [
    undefined,
    'observe',
    'observe',
  ]);
});

const MISTYPED = ['--election=observe', '--only=deploy/oprator'];
const CAUSE = /--only Deployment\/oprator matches nothing. The manifest has .*Deployment\/operator/;

test('a mistake stops Helm, and its cause goes to LEASE_HANDOFF_LOG', () => {
  const log = join(home, 'log');
  const { status } = spawnSync('helm', command(MISTYPED), { env: { ...env, LEASE_HANDOFF_LOG: log } });
  assert.equal(status, 1);
  assert.match(readFileSync(log, 'utf8'), CAUSE);
});

test("the cause shows in Helm's output, if that is a pipe", { skip: process.platform !== 'linux' }, () => {
  const script = ['-c', 'helm "$@" 2>&1 | cat', 'sh', ...command(MISTYPED)];
  assert.match(spawnSync('sh', script, { env, encoding: 'utf8' }).stdout, CAUSE);
});

test("it has the product's version", () => {
  assert.equal(parse(readFileSync(join(PLUGIN, 'plugin.yaml'), 'utf8')).version, VERSION);
});
