/** `node --test --test-update-snapshots FILE` rewrites the golden files. */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';

const folder = join(import.meta.dirname, 'testdata');
const inject = (text: string) => injectManifest(text, { shim: SHIM, election: 'pre-stop' }).text;

const SAVED = {
  'a byte order mark': (text: string) => `\uFEFF${text}`,
  CRLF: (text: string) => text.replaceAll('\n', '\r\n'),
  'no final newline': (text: string) => text.slice(0, -1),
  'all three': (text: string) => `\uFEFF${text.slice(0, -1).replaceAll('\n', '\r\n')}`,
};

for (const file of readdirSync(folder).filter((name) => name.includes('.in.'))) {
  describe(file, () => {
    const input = readFileSync(join(folder, file), 'utf8');

    test('gives its golden file', (t) => {
      t.assert.fileSnapshot(inject(input), join(folder, file.replace('.in.', '.out.')), {
        serializers: [String],
      });
    });
    test('is not changed by a second pass', () => assert.equal(inject(inject(input)), inject(input)));
    for (const [name, save] of Object.entries(SAVED)) {
      test(`keeps ${name}`, () => assert.equal(inject(save(input)), save(inject(input))));
    }
  });
}
