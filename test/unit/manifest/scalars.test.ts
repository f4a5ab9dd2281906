import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ManifestDocument } from '../../../src/manifest/yaml/document.ts';
import { blockLines, flowLines } from '../../../src/manifest/yaml/style.ts';
import { SCALARS } from './scalars.ts';

const read = (text: string) => (new ManifestDocument({ text, firstLine: 1 }).value as any).k;
const style = { json: false, step: '  ', indentSeq: false };

test('scalars mean what they do to Kubernetes', () => {
  for (const [written, value] of SCALARS) assert.equal(read(`k: ${written}`), value, written);
  assert.equal(read('k: 9223372036854775807'), 9223372036854775807n);
});

test('text is written so that it stays text', () => {
  for (const k of [...SCALARS.map(([written]) => written), 'a, b', 'a\n\nb\n', ' a', '{{ a }}', '<<']) {
    assert.equal(read(blockLines({ k }, style).join('\n')), k);
    assert.equal(read(`k: [${flowLines(k, style, false).join('')}]`)[0], k);
  }
});
