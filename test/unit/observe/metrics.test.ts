import assert from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { HANDOFF_REASONS, OFFER_REASONS } from '../../../src/model/reasons/codes.ts';
import { MAX_LOCKS, MAX_WORKLOADS, WorkloadMetrics } from '../../../src/observe/workloads.ts';
import { createApp } from '../../../src/webhook/app.ts';
import { parseMetrics } from '../../lab/metrics.ts';
import { world } from '../controller/world.ts';

const SOURCE = join(import.meta.dirname, '../../../src');

test('every counter and histogram with labels is made where it must name its series', () => {
  const makers = globSync('**/*.ts', { cwd: SOURCE }).filter((file) => {
    const made =
      readFileSync(join(SOURCE, file), 'utf8').match(/new (Counter|Histogram|Summary)\b[^]*?}\)/g) ?? [];
    return made.some((call) => /labelNames|\.\.\./.test(call));
  });
  assert.deepEqual(makers, ['cluster/gauge.ts']);
});

test('a new replica shows each of them at 0, and every reason for a decision', async (t) => {
  const [registry] = (await world(t)).registries;
  createApp({ shim: { image: 'shim' }, log: pino(), registry, onPodDelete() {}, leases: {} });
  const all = (await registry.getMetricsAsJSON()).filter(({ type }) => type !== 'gauge');
  assert.ok(all.length >= 8);
  for (const { name, values } of all)
    assert.deepEqual(new Set(values.map(({ value }) => value)), new Set([0]), name);

  const { samples } = parseMetrics(await registry.metrics());
  const missing = Object.keys({ ...HANDOFF_REASONS, ...OFFER_REASONS }).filter(
    (reason) => !samples.some(({ labels }) => labels.reason === reason),
  );
  const results = /result:\s([^;]+);/.exec(readFileSync(join(SOURCE, 'webhook/review.ts'), 'utf8'))[1];
  for (const result of results.match(/[a-z-]+/g))
    assert.ok(
      samples.some(({ labels }) => labels.result === result),
      result,
    );
  // This one is told, but is no decision.
  assert.deepEqual(missing, ['taken-over']);
});

test('the series of workloads are bounded, and what finds no room still counts', async () => {
  const registry = new Registry();
  const metrics = new WorkloadMetrics(registry);
  const read = async () => parseMetrics(await registry.metrics());
  const locks = Array.from({ length: 10 }, (_, i) => `ns/lock-${i}`);
  for (let i = 0; i < 600; i++) {
    const workload = { namespace: 'ns', kind: 'Deployment', name: `web-${i}` };
    metrics.expect(workload, locks);
    for (const lock of locks) metrics.count(workload, { lock, leaderlessSeconds: 1, savedSeconds: 2 });
  }
  assert.equal((await read()).samples.length, 3 * (MAX_WORKLOADS * (MAX_LOCKS + 1) + 1));
  assert.equal((await read()).sum('lease_handoff_workload_saved_seconds_total'), 12_000);

  metrics.forget(() => true);
  assert.equal((await read()).samples.length, 3);
});
