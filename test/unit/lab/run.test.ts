import assert from 'node:assert/strict';
import { cpSync, mkdtempDisposableSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { exec } from '../../lab/exec.ts';
import { ROOT } from '../../lab/settings.ts';

const NOT_ROOT = '--import=data:text/javascript,process.getuid=()=>1000';
const run = (args: string[], CI = '') =>
  exec(process.execPath, [NOT_ROOT, 'test/run.ts', ...args], { env: { CI } });

test('where the lab cannot run, its suites are named as skipped', async () => {
  assert.match(
    await run(['cluster', 'disruptive']),
    /^SKIPPED cluster: the lab needs .*\nSKIPPED disruptive: /m,
  );
});

test('in CI that skip is a failure', async () => {
  await assert.rejects(run(['cluster'], 'true'), { code: 1, stdout: /SKIPPED cluster/ });
});

test('a name that matches no test is an error, not an empty pass', async () => {
  await assert.rejects(run(['test/unit/nothing.test.ts']), {
    code: 2,
    stderr: /nothing\.test\.ts is neither/,
  });
});

test('a suite whose files or script are missing fails', async () => {
  using clone = mkdtempDisposableSync(join(tmpdir(), 'clone-'));
  for (const path of ['test/run.ts', 'test/lab'])
    cpSync(join(ROOT, path), join(clone.path, path), { recursive: true });
  for (const path of ['node_modules', 'release', 'src'])
    symlinkSync(join(ROOT, path), join(clone.path, path));
  await assert.rejects(exec(process.execPath, ['test/run.ts', 'tooling', 'model'], { cwd: clone.path }), {
    code: 1,
    stdout: /^FAILED +tooling .*\nFAILED +model /m,
  });
});
