/** Keeps the docs from falling behind the code. */
import assert from 'node:assert/strict';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { REASONS } from '../../src/model/reasons/index.ts';

const ROOT = join(import.meta.dirname, '../..');
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const reference = read('docs/reference.md');

test('the reference has every reason code, and no other', () => {
  const firstCells = reference.split('## Reason codes')[1].match(/^\| `[^|]+/gm);
  const listed = firstCells.join('').match(/[a-z-]+/g);
  assert.deepEqual(listed.sort(), Object.keys(REASONS).sort());
});

test('the reference has every metric and chart value', () => {
  const source = globSync('src/**/*.ts', { cwd: ROOT }).map(read).join('');
  const metrics = source.match(/lease_handoff_\w+/g);
  const values = Object.keys(parse(read('manifests/chart/values.yaml')));
  assert.deepEqual(
    [...metrics, ...values].filter((name) => !reference.includes(`\`${name}`)),
    [],
  );
});

test('every link between pages leads to a file and a heading', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .trim()
      .replaceAll(' ', '-');
  const broken = globSync(['*.md', 'docs/*.md'], { cwd: ROOT }).flatMap((page) =>
    [...read(page).matchAll(/]\(([\w./-]*)(?:#([\w-]+))?\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        if (!existsSync(join(ROOT, target))) return true;
        return (
          anchor &&
          !read(target)
            .match(/^#+ .*/gm)
            .map(slug)
            .includes(anchor)
        );
      })
      .map(([link]) => `${page} ${link}`),
  );
  assert.deepEqual(broken, []);
});
