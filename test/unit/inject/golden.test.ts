/** `node --test --test-update-snapshots FILE` rewrites the golden files. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse, stringify } from 'yaml';
import { planInjection } from '../../../src/inject/rules/plan.ts';
import { explain } from '../../../src/model/reasons/index.ts';
import { patched, SHIM } from './pods.ts';

const folder = join(import.meta.dirname, 'testdata');

for (const file of readdirSync(folder).filter((name) => name.endsWith('.pod.yaml'))) {
  test(`the patch for ${file}`, (t) => {
    const pod = parse(readFileSync(join(folder, file), 'utf8'));
    const { patch, findings } = planInjection(pod, { shim: SHIM, offline: true });
    patched(pod, patch);
    t.assert.fileSnapshot(
      { warnings: findings.map(explain), patch },
      join(folder, file.replace('.pod.', '.patch.')),
      {
        serializers: [(value) => stringify(value, { lineWidth: 0 })],
      },
    );
  });
}
