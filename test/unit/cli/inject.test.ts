import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { parse } from 'yaml';

const MAIN = join(import.meta.dirname, '../../../src/cli/main.ts');
const SAMPLES = join(import.meta.dirname, './inject/testdata');
const POD = 'apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: app\n';

function inject(args: string[], input?: string | Buffer, nodeFlags: string[] = []) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [...nodeFlags, MAIN, 'inject', ...args], {
    input,
    encoding: 'utf8',
  });
  return { status, stdout, stderr };
}

test('it injects a file without the Kubernetes client, which is slow to load', () => {
  const guard = `import { registerHooks } from 'node:module';
    registerHooks({ resolve: (name, context, next) => next(name.replace('@kubernetes', 'forbidden'), context) });`;
  const args = [
    '--election',
    'pre-stop',
    '--image',
    'example.com/lease-handoff:1',
    join(SAMPLES, 'comments.in.yaml'),
  ];
  assert.deepEqual(inject(args, '', ['--import', `data:text/javascript,${encodeURIComponent(guard)}`]), {
    status: 0,
    stdout: readFileSync(join(SAMPLES, 'comments.out.yaml'), 'utf8'),
    stderr: '',
  });
});

test('it reads standard input, and warns on standard error', () => {
  const flags =
    '--election pre-stop --image-pull-policy Never --image-pull-secret no --image-pull-secret 0440 -';
  const { status, stdout, stderr } = inject(flags.split(' '), POD);
  const { spec } = parse(stdout, { version: '1.1' });
  assert.deepEqual(
    [status, spec.imagePullSecrets, spec.initContainers[0].imagePullPolicy],
    [0, [{ name: 'no' }, { name: '0440' }], 'Never'],
  );
  assert.match(stderr, /^<stdin>:1: warning: Pod: .*\[pull-secrets-displaced\]\n$/);
});

test('it says so when nothing is labelled', () => {
  const { status, stdout, stderr } = inject(['-'], `\uFEFF${POD}`);
  assert.deepEqual([status, stdout], [0, `\uFEFF${POD}`]);
  assert.match(stderr, /nothing changed.*--election/);
});

const refusals: Record<string, [args: string[], input: string | Buffer, message: RegExp]> = {
  'a broken second document': [['-'], `${POD}---\na: b: c\n`, /^lease-handoff: <stdin>:7: /],
  'a missing file': [['missing.yaml'], '', /missing\.yaml: ENOENT/],
  'UTF-16': [['-'], Buffer.from(`\uFEFF${POD}`, 'utf16le'), /Save it as UTF-8/],
  'over 16 MiB': [['-'], Buffer.alloc(16 * 2 ** 20 + 1, '#'), /over 16 MiB/],
  'a filter without a mode': [['--only', 'pod', '-'], POD, /needs --election/],
  'a filter of an unknown kind': [['--election', 'observe', '--only', 'pood', '-'], POD, /pood is none of/],
  'a filter that matches nothing': [
    ['--election', 'observe', '--only', 'deploy', '--only', 'sts', '-'],
    POD,
    /<stdin>: --only Deployment, StatefulSet matches nothing. The manifest has Pod$/m,
  ],
  'a label that is no mode': [['--election', 'true', '-'], POD, /pre-stop, after-exit, observe/],
};
for (const [name, [args, input, message]] of Object.entries(refusals)) {
  test(`${name} gets its cause, and no output`, () => {
    const { status, stdout, stderr } = inject(args, input);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, message);
  });
}

test('a reader that leaves early is no error', async () => {
  const child = spawn(process.execPath, [MAIN, 'inject', '--election', 'observe', '-']);
  child.stdout.destroy();
  child.stdin.end(POD);
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  assert.deepEqual([status, stderr], [0, '']);
});
