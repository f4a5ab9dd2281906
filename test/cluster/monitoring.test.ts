import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { callPod, CHART, isReady, product } from '../lab/index.ts';

test('the alerts and the dashboard use the metrics that a replica exports, and all of ours', async () => {
  const page = await callPod((await product.pods()).find(isReady), '/metrics');
  const exported = page.match(/(?<=^# TYPE )\w+/gm)!;
  const files = ['alerts.yaml', 'dashboard.json'].map((file) =>
    readFileSync(join(CHART, 'files', file), 'utf8'),
  );
  const series = files.join().match(/\b(lease_handoff|process|nodejs)_\w+/g)!;
  const used = series.map((name) => name.replace(/_(bucket|count)$/, ''));

  assert.deepEqual(
    used.filter((name) => !exported.includes(name)),
    [],
  );
  assert.deepEqual(
    exported.filter((name) => name.startsWith('lease_handoff_') && !used.includes(name)),
    [],
  );
});
