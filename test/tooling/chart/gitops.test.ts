import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempDisposableSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { VERSION } from '../../../src/version.ts';
import { CHART, MONITORING, render, ROOT, STATIC_TARGET } from './helm.ts';

const everything = { ...MONITORING, targets: [STATIC_TARGET] };

test('an install and an upgrade render the same, with no hook and no Fence object', () => {
  const { text, all } = render(everything);
  assert.equal(render(everything, '--is-upgrade').text, text);
  assert.doesNotMatch(text, /helm\.sh\/hook|caBundle:/);
  assert.deepEqual([...all('Fence'), ...all('Secret')], []);
});

/** It asks the cluster only in order to refuse, so `helm template` and `helm install` still give the same objects. */
const REMOVAL_CHECK = 'removal-check.yaml';

test('the check for an unfinished removal has no output, whatever it finds', () => {
  const text = readFileSync(join(CHART, 'templates', REMOVAL_CHECK), 'utf8');
  assert.equal(text.replaceAll(/{{- (\/\*|\$objects :?=|range |if |end |fail ).*?}}/gs, '').trim(), '');
});

test('no other template asks the cluster, the clock or the dice', () => {
  for (const file of readdirSync(join(CHART, 'templates')).filter((name) => name !== REMOVAL_CHECK)) {
    const actions = readFileSync(join(CHART, 'templates', file), 'utf8').match(/{{(?!-? ?\/\*).*?}}/gs) ?? [];
    assert.doesNotMatch(
      actions.join(),
      /\b(lookup|rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|now|Capabilities)\b/,
      file,
    );
  }
});

test('helm lint has no complaint', () => {
  assert.match(
    execFileSync('helm', ['lint', '--strict', CHART], { encoding: 'utf8' }),
    / 0 chart\(s\) failed/,
  );
});

test("the chart has the package's version", () => {
  const { version, appVersion } = parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'));
  assert.deepEqual([version, appVersion], [VERSION, VERSION]);
});

test('manifests/install.yaml is current; if not, run `npm run manifests`', () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'manifests-'));
  const fresh = join(folder.path, 'install.yaml');
  execFileSync(join(ROOT, 'manifests/render'), [fresh]);
  assert.equal(readFileSync(join(ROOT, 'manifests/install.yaml'), 'utf8'), readFileSync(fresh, 'utf8'));
});
