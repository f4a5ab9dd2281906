/** What the rest of the project assumes of the images. The suite `release` builds and runs the whole of them. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { packLayer } from '../../../release/pack.ts';
import { MAX_SHIM_BYTES } from '../../../release/layers.ts';
import { ROOT } from '../../../release/run.ts';
import { deliverShim } from '../../../src/inject/rules/delivery.ts';
import { SHIM_FOLDER, SHIM_PATH } from '../../../src/model/names.ts';
import { buildShimImage } from '../../lab/product-image.ts';

const read = (file: string) => fs.readFileSync(join(ROOT, file), 'utf8');

test('the shim is where the init container and an image volume look for it, and is small', async () => {
  const [rootfs] = (await buildShimImage()).layers;
  const patch = JSON.stringify(deliverShim({ containers: [] }, [], { image: 'any' }));
  const [, command] = /"command":\["(.*?)"/.exec(patch)!;
  assert.equal(fs.readlinkSync(SHIM_PATH.replace(SHIM_FOLDER, rootfs)), command.slice(1));
  const { size } = fs.statSync(join(rootfs, command));
  assert.ok(size <= MAX_SHIM_BYTES, `${size} bytes`);
});

test("a layer depends on neither the files' times nor the umask, and any user can read it", async () => {
  const pack = async (mask: number, time: number) => {
    using rootfs = fs.mkdtempDisposableSync(join(tmpdir(), 'layer-'));
    for (const [name, mode] of Object.entries({ program: 0o777, data: 0o666 })) {
      const file = join(rootfs.path, name);
      fs.writeFileSync(file, name);
      fs.chmodSync(file, mode & ~mask);
      fs.utimesSync(file, time, time);
    }
    fs.mkdirSync(join(rootfs.path, 'folder'), { mode: 0o777 & ~mask });
    fs.symlinkSync('../data', join(rootfs.path, 'folder', 'long-'.repeat(30)));
    using out = fs.mkdtempDisposableSync(join(tmpdir(), 'layer-'));
    return fs.readFileSync(await packLayer(rootfs.path, join(out.path, 'layer.tar.gz')));
  };
  const layer = await pack(0o077, 1e9);
  assert.deepEqual(await pack(0o002, 2e9), layer);
  const listing = execFileSync('tar', ['-tvz'], { input: layer, encoding: 'utf8' });
  assert.deepEqual(listing.match(/^\S+ \S+/gm), [
    '-rw-r--r-- 0/0',
    'drwxr-xr-x 0/0',
    'lrwxr-xr-x 0/0',
    '-rwxr-xr-x 0/0',
  ]);
  assert.match(listing, /folder\/(long-){30} -> \.\.\/data/);
});

test('no native module would be copied to another platform', () => {
  const { packages } = JSON.parse(read('package-lock.json'));
  const native = Object.entries<any>(packages).filter(
    ([path, p]) => path && !p.dev && (p.cpu || p.hasInstallScript),
  );
  assert.deepEqual(native, []);
});
