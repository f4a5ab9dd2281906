/** No test builds the image, so these hold the Dockerfile to what the rest of the project assumes of it. */
import assert from 'node:assert/strict';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { deliverShim } from '../../src/core/inject/delivery.ts';
import { SHIM_FOLDER, SHIM_PATH } from '../../src/core/names.ts';
import { buildShimImage } from '../lab/product-image.ts';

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

test('both images hold the shim where the init container and an image volume look for it', () => {
  const patch = JSON.stringify(deliverShim({ containers: [] }, [], { image: 'any' }));
  const [shim] = matches(patch, /"command":\["(.*?)"/g);
  assert.deepEqual(matches(stages[0], /shim\/build \S+ \/out(\S+)/g), [shim]);
  assert.ok(stages[0].includes(`ln -s ${shim.slice(1)} ${SHIM_PATH.replace(SHIM_FOLDER, '/out')} `));
  const copies = (stage: string) => matches(stage, /^COPY --from=\S+ (.*)$/gm);
  assert.deepEqual(copies(stages[1]), ['/out/ /']);
  assert.deepEqual(copies(image), [
    ...['package.json', 'node_modules', 'dist'].map((name) => `/build/${name} /app/${name}`),
    '/out/ /',
  ]);
});

test("the shim's image has a numeric user, and at most 8 MB, which the emptyDir holds twice", async () => {
  assert.match(stages[1], /^FROM scratch AS shim$.*^USER [1-9]\d*$/ms);
  const { size } = statSync(join((await buildShimImage()).layers[0], 'shim'));
  assert.ok(size <= 8e6, `${size} bytes`);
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
    'scratch',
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
