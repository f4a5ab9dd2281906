/** No test builds the image, so these hold the Dockerfile to what the rest of the project assumes of it. */
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { deliverShim } from '../../src/core/inject/delivery.ts';

const ROOT = join(import.meta.dirname, '../..');
const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const stages = read('Dockerfile')
  .split(/^(?=FROM )/m)
  .slice(1);
const image = stages.at(-1)!;
const matches = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]);

test("it runs the package's bin as a numeric user", () => {
  const { bin } = JSON.parse(read('package.json'));
  assert.deepEqual(JSON.parse(/^ENTRYPOINT (.*)/m.exec(image)![1]), ['node', `/app/${bin['lease-handoff']}`]);
  assert.match(image, /^USER [1-9]\d*$/m);
});

test('it holds the app, and the shim where the init container looks for it', () => {
  const patch = JSON.stringify(deliverShim({ containers: [] }, [], { image: 'any' }));
  const [shim] = matches(patch, /"command":\["(.*?)"/g);
  assert.deepEqual(matches(image, /^COPY .* (\S+)$/gm), [
    '/app/package.json',
    '/app/node_modules',
    '/app/dist',
    shim,
  ]);
});

test('the build context is exactly what it copies', () => {
  const copied = matches(stages.join(''), /^COPY (?!--from)(.*) \S+$/gm).flatMap((paths) => paths.split(' '));
  assert.deepEqual(matches(read('.dockerignore'), /^!(.*)/gm).sort(), copied.sort());
  for (const path of copied) assert.ok(existsSync(join(ROOT, path)), path);
});

test('it uses the versions of Node and Go that the tests do', () => {
  const [node, go] = matches(read('environment.yml'), /- (?:nodejs|go-nocgo)=(\S+)/g);
  assert.deepEqual(matches(stages.join(''), /^FROM (?:--\S+ )?(\S+)/gm), [
    `golang:${go}`,
    `node:${node}-slim`,
    `node:${node}-slim`,
  ]);
});

test('no native module would be copied to another platform', () => {
  const { packages } = JSON.parse(read('package-lock.json'));
  const native = Object.entries<any>(packages).filter(
    ([path, p]) => path && !p.dev && (p.cpu || p.hasInstallScript),
  );
  assert.deepEqual(native, []);
});
