import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkPage, fillPage } from '../../../tools/bench/report/page.ts';
import { publish } from '../../../tools/bench/report/publish.ts';
import { atMost, isMissed, notMeasured, seconds } from '../../../tools/bench/report/report.ts';

const result = (figure, met = true) => ({
  table: [['Way'], [figure]],
  verdicts: [{ what: 'speed', measured: figure, target: 'some', met }],
  plot: { title: `<${figure}>`, series: [{ name: 'pre-stop', kind: 'product', seconds: [1, 2] }] },
  conditions: `On the day of ${figure}.`,
});

test('a run of one part keeps the figures of the others', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const order = ['delete', 'crash', 'pod'];
  await publish(folder, Object.fromEntries(order.map((name) => [name, result(`first-${name}`)])), order);
  await publish(folder, { delete: result('second-delete', false) }, order);

  const [page, plot] = ['md', 'svg'].map((type) => readFileSync(join(folder, `performance.${type}`), 'utf8'));
  assert.match(page, /second-delete.*\*\*missed\*\*[^]*first-crash.*met/);
  assert.match(page, /On the day of first-crash/);
  assert.match(plot, /&#60;second-delete&#62;[^]*first-crash/);
  assert.doesNotMatch(page + plot, /first-delete/);
});

test('a lab that cannot measure a part says so, and keeps the figures of one that could', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const unable = { ...result('none'), verdicts: [notMeasured(atMost('speed', NaN, 1, seconds))] };
  const publishPod = async (pod) => {
    await publish(folder, { pod }, ['pod']);
    return readFileSync(join(folder, 'performance.md'), 'utf8');
  };
  assert.match(await publishPod(unable), /speed .*at most 1 s .*not measured/);
  assert.equal(unable.verdicts.some(isMissed), false);
  await publishPod(result('quick'));
  assert.match(await publishPod(unable), /speed .*quick .*met/);
});

test('only what is between the markers changes', () => {
  const page = 'a<!-- bench:summary --><!-- /bench:summary -->b<!-- bench:pod -->old<!-- /bench:pod -->c';
  const filled = fillPage(page, { pod: result('$& | x') });
  assert.match(filled, /^a<!--[^]*-->b<!--[^]*\| \$& \\\| x \|[^]*-->c$/);
  assert.doesNotMatch(filled, /old/);
  assert.equal(fillPage(filled, { pod: result('$& | x') }), filled);
  assert.throws(() => fillPage(page, { burst: result('x') }), /needs <!-- bench:burst -->/);
  assert.throws(() => checkPage(page, ['pod', 'burst']), /needs <!-- bench:burst -->/);
});
