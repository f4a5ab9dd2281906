import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ManifestDocument } from '../../../../src/cli/inject/yaml/document.ts';
import { Draft } from '../../../../src/cli/inject/yaml/draft.ts';
import { rewrite } from '../../../../src/cli/inject/yaml/rewrite.ts';
import { SCALARS } from './scalars.ts';

const read = (text: string) => (new ManifestDocument({ text, firstLine: 1 }).value as any).k;

function withKey(text: string, key: string, value: unknown) {
  const [document, draft] = [new ManifestDocument({ text, firstLine: 1 }), new Draft()];
  draft.apply(document.value as any, [{ op: 'add', path: `/${key}`, value }]);
  return rewrite(document, draft);
}

test('scalars mean what they do to Kubernetes', () => {
  for (const [written, value] of SCALARS) assert.equal(read(`k: ${written}`), value, written);
  assert.equal(read('k: 9223372036854775807'), 9223372036854775807n);
});

test('text is written so that it stays text', () => {
  for (const k of [...SCALARS.map(([written]) => written), 'a, b', 'a\n\nb\n', ' a', '{{ a }}', '<<']) {
    for (const text of ['a: b', '{a: b}', '{"a": "b"}']) assert.equal(read(withKey(text, 'k', k)), k);
  }
});

test('characters that kubectl takes for line breaks, or refuses, are escaped', () => {
  assert.equal(withKey('a: b', 'k', 'a\x85\u2028\x7F'), 'a: b\nk: "a\\u0085\\u2028\\u007f"\n');
});

test('scalars keep their spelling in a document that is changed', () => {
  const others = [
    '9223372036854775807',
    '1.0',
    '"\\N\\x41"',
    "'it''s'",
    'two\n  lines',
    '|+\n  a\n',
    '|2\n   a',
  ];
  for (const written of [...SCALARS.map(([written]) => written), ...others]) {
    const text = `k:${written && ' '}${written}\n`;
    assert.equal(withKey(text, 'a', 'b'), `${text}a: b\n`);
  }
});

test('a block that starts with a space keeps it, at any indentation', () => {
  assert.deepEqual(read(withKey('k:\n    a: |4 # why\n          b\n', 'c', 'd')), { a: '  b\n' });
});
