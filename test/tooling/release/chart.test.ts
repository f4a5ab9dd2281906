/** Which images the published chart names. */
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempDisposableSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { buildChart, shimImageOf } from '../../../release/chart.ts';
import { VERSION } from '../../../src/version.ts';
import { exec } from '../../lab/exec.ts';

const folder = mkdtempDisposableSync(join(tmpdir(), 'chart-'));
after(folder.remove);

const source = { version: VERSION, commit: 'any', time: new Date('2026-01-02T03:04:05Z') };
const digest = (digit: string) => `sha256:${digit.repeat(64)}`;
const digests = { controller: digest('1'), shim: digest('2') };
const pins = { registry: 'registry.example.com/platform', tag: VERSION, digests };
const chart = await buildChart(source, pins, folder.path);

async function images(values: object, archive = chart) {
  const text = await exec('helm', ['template', archive, '-n', 'platform', '--values', '-'], {
    input: JSON.stringify(values),
  });
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const find = (kind: string) => objects.find((object) => object?.kind === kind);
  const { containers, initContainers } = find('Deployment').spec.template.spec;
  const { shim } = JSON.parse(find('ConfigMap').data['config.yaml']);
  return { controller: containers[0].image, shim: shim.image, pulledFirst: initContainers?.[0].image };
}

function pinnedAt(registry: string) {
  const shim = `${registry}/lease-handoff:${VERSION}-shim@${digests.shim}`;
  return {
    controller: `${registry}/lease-handoff:${VERSION}@${digests.controller}`,
    shim,
    pulledFirst: shim,
  };
}

test('it pins both images by digest', async () =>
  assert.deepEqual(await images({}), pinnedAt(pins.registry)));

test('a mirror keeps the digests', async () =>
  assert.deepEqual(await images({ registry: 'mirror.example.com' }), pinnedAt('mirror.example.com')));

test("the release's digests do not override an image that the values name", async () => {
  const image = `${pins.registry}/lease-handoff:patched`;
  assert.partialDeepStrictEqual(await images({ image: { tag: 'patched' } }), {
    controller: image,
    shim: image,
  });
  const own = await images({ image: { tag: 'patched', digest: digest('3') }, shim: { image: 'own:1' } });
  assert.partialDeepStrictEqual(own, { controller: `${image}@${digest('3')}`, shim: 'own:1' });
});

test('it names images by the tag that they were built with, and the CLI names the same shim', async () => {
  mkdirSync(join(folder.path, 'loaded'));
  const loaded = { registry: 'local.invalid', tag: '1.2.3-0123' };
  assert.deepEqual(await images({}, await buildChart(source, loaded, join(folder.path, 'loaded'))), {
    controller: 'local.invalid/lease-handoff:1.2.3-0123',
    shim: shimImageOf(loaded),
    pulledFirst: 'local.invalid/lease-handoff:1.2.3-0123-shim',
  });
  assert.equal(shimImageOf(pins), pinnedAt(pins.registry).shim);
});

test('a second build is the same', async () => {
  mkdirSync(join(folder.path, 'again'));
  const again = await buildChart(source, pins, join(folder.path, 'again'));
  assert.ok(readFileSync(again).equals(readFileSync(chart)));
});
