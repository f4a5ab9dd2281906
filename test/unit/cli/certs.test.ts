import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';

const MAIN = join(import.meta.dirname, '../../../src/cli/main.ts');

test('certs checks its flags before it writes, and says what it wrote', (t) => {
  const out = mkdtempSync(join(tmpdir(), 'certs-'));
  t.after(() => rmSync(out, { recursive: true }));
  const certs = (...args: string[]) =>
    spawnSync(process.execPath, [MAIN, 'certs', '--out', out, ...args], { encoding: 'utf8' });

  assert.match(certs('--namespace', 'a.b').stderr, /namespace name/);
  assert.match(certs('--days', '1y').stderr, /whole number/);
  assert.deepEqual(readdirSync(out), []);
  assert.match(certs('-n', 'ops').stdout, /^Wrote a new CA .*\n.* for lease-handoff\.ops\.svc, valid until/);
});
