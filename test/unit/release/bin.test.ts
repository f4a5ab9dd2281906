/** The program that npm links. test/disruptive/package.test.ts installs it for real. */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempDisposableSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { VERSION } from '../../../src/version.ts';
import { ROOT } from '../../lab/settings.ts';

const askVersion = (folder: string, ...flags: string[]) =>
  spawnSync(process.execPath, [...flags, join(folder, 'bin/lease-handoff.js'), '--version'], {
    encoding: 'utf8',
  });

test('it runs the source below node_modules, without a warning', () => {
  using prefix = mkdtempDisposableSync(join(tmpdir(), 'bin-'));
  const installed = join(prefix.path, 'node_modules/lease-handoff');
  for (const path of ['bin', 'src', 'package.json'])
    cpSync(join(ROOT, path), join(installed, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'));
  assert.partialDeepStrictEqual(askVersion(installed), { status: 0, stdout: `${VERSION}\n`, stderr: '' });
});

test('on an old Node it says which one it needs', () => {
  const old = `--import=data:text/javascript,Object.defineProperty(process.versions,'node',{value:'22.19.0'})`;
  assert.partialDeepStrictEqual(askVersion(ROOT, old), {
    status: 1,
    stdout: '',
    stderr: 'lease-handoff needs Node 24 or later, and this is Node 22.19.0.\n',
  });
});
