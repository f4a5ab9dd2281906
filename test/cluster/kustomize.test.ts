/** "Install with kubectl or kustomize" in docs/install.md. A shim left without its registry would keep pods from starting. */
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempDisposableSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseConfig } from '../../src/model/config/parse.ts';
import { DEFAULT_IMAGE } from '../../src/version.ts';
import { exec, kubectl, ROOT } from '../lab/index.ts';

const REGISTRY = 'registry.example.com/platform';
const docs = readFileSync(join(ROOT, 'docs/install.md'), 'utf8');

function assertBothImagesMoved(manifest: string): void {
  const objects = parseAllDocuments(manifest).map((document) => document.toJS());
  const find = (kind: string) => objects.find((object) => object?.kind === kind);
  const image = `${REGISTRY}/${DEFAULT_IMAGE}`;
  assert.equal(find('Deployment').spec.template.spec.containers[0].image, image);
  assert.equal(find('Deployment').spec.template.spec.initContainers[0].image, `${image}-shim`);
  // Either image holds the shim.
  assert.equal(parseConfig(find('ConfigMap').data['config.yaml']).shim.image?.replace(/-shim$/, ''), image);
}

test("the docs' sed command moves the controller and the shim to the registry", async () => {
  const [command] = /^sed .*install\.yaml/m.exec(docs)!;
  assertBothImagesMoved(await exec('sh', ['-c', command], { env: { REGISTRY } }));
});

test("so does the docs' kustomization", async () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'kustomize-'));
  const overlay = join(folder.path, 'overlay');
  mkdirSync(overlay);
  symlinkSync(ROOT, join(folder.path, 'lease-handoff'));
  writeFileSync(join(overlay, 'kustomization.yaml'), /```yaml\n(resources:.*?)```/s.exec(docs)![1]);
  assertBothImagesMoved(await kubectl(['kustomize', overlay]));
});
