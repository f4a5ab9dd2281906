import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { SCENARIOS } from '../../../tools/bench/handovers/scenarios.ts';
import { summarise } from '../../../tools/bench/handovers/summary.ts';
import { fillPage } from '../../../tools/bench/report/page.ts';
import { DOCS, publish } from '../../../tools/bench/report/publish.ts';
import { atMost, isMissed, notMeasured, seconds } from '../../../tools/bench/report/report.ts';
import { costTable, gapTable, newLeaderTable, targetTable } from '../../../tools/bench/report/tables.ts';

const read = (folder, type) => readFileSync(join(folder, `performance.${type}`), 'utf8');

function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

const result = (figure, met = true) => ({
  table: [
    ['Pod', 'Median'],
    ['any', figure],
  ],
  verdicts: [{ what: 'speed', measured: figure, target: 'some', met }],
  plot: { title: `<${figure}>`, series: [{ name: 'pre-stop', kind: 'product', seconds: [1, 2] }] },
  conditions: `On the day of ${figure}.`,
});

/** A real report, in which the Nth way has one handover, of N seconds. */
function reportOf(name, unsafeWay?) {
  const scenario = { ...SCENARIOS.find((each) => each.name === name), handovers: 1, more: {} };
  const samples = scenario.ways.map((way, i) => ({
    ...{ way, gap: i + 1, newLeader: i + 1, gone: 3 * (i + 1), report: 0.5, backingOff: i === 0 },
    twoWriters: way === unsafeWay,
  }));
  return { [name]: { ...summarise(scenario, samples), conditions: '' } };
}

test('the committed page is what its results give, with every part and target', async (t) => {
  const folder = temporaryFolder(t);
  const results = JSON.parse(read(DOCS, 'json'));
  await publish(folder, results, Object.keys(results));
  const page = read(folder, 'md');
  assert.equal(page, read(DOCS, 'md'));

  const shown = [gapTable, newLeaderTable, costTable].flatMap((table) =>
    table(results).map(([name]) => name),
  );
  const targets = targetTable(results).map(([, ...cells]) => cells.join('|').replace(': **missed**', ''));
  for (const [name, { verdicts }] of Object.entries<any>(results)) {
    assert.ok(shown.includes(`\`${name}\``), name);
    for (const { what, measured, target, met } of verdicts)
      assert.ok(targets.includes(`${what}|${met === undefined ? 'not measured' : measured}|${target}`), what);
  }
});

test('the gap is shown without the label and with it', () => {
  assert.deepEqual(
    gapTable({ ...reportOf('wait-exit'), ...reportOf('delete'), ...reportOf('outage') }).slice(1),
    [
      [
        '`wait-exit`',
        'Surge rollout, no drain, 60/40/15 s',
        'ReleaseOnCancel: 1.00 s (1.00 s)',
        'enabled: 2.00 s (2.00 s)',
        'The old pod stays 3.00 s longer',
      ],
      [
        '`outage`',
        'The API server is away for 45 s, counted from its return, 15/10/2 s',
        'No label: 1.00 s (1.00 s)',
        'enabled: 2.00 s (2.00 s)',
        "No label: kubelet's report after 0.50 s (0.50 s), 1 in CrashLoopBackOff; " +
          "enabled: kubelet's report after 0.50 s (0.50 s), 0 in CrashLoopBackOff",
      ],
    ],
  );
});

test('a time to a new leader stands under its way, with any double leaders', () => {
  const [head, , row] = newLeaderTable({ ...reportOf('delete'), ...reportOf('no-drain', 'after-exit') });
  const under = (way) => row[head.indexOf(way)];
  assert.deepEqual(['No label', 'ReleaseOnCancel', 'after-exit'].map(under), [
    '',
    '1.00 s (1.00 s)',
    '2.00 s (2.00 s), **1 with two writers**',
  ]);
});

test('parts with one result share a row, and a miss is not hidden among them', () => {
  const results = Object.fromEntries([...'abcde'].map((name) => [name, result('0')]));
  assert.deepEqual(targetTable({ ...results, c: result('1', false) }).slice(1), [
    ['4 parts', 'speed', '0', 'some'],
    ['`c`', 'speed', '1: **missed**', 'some'],
  ]);
});

test('the machine is named once, and again only for parts from another run', () => {
  const on = (conditions) => ({ ...result('x'), conditions });
  const results = { a: on('Monday (5% busy).'), b: on('Friday (9% busy).'), c: on('Friday (70% busy).') };
  assert.match(
    fillPage(read(DOCS, 'md'), results),
    /machine -->\n\nFriday\.\n\nExcept `a`\. Monday\.\n\n<!--/,
  );
});

test('a run of one part keeps the figures of the others', async (t) => {
  const folder = temporaryFolder(t);
  const order = ['delete', 'crash', 'pod'];
  await publish(folder, Object.fromEntries(order.map((name) => [name, result(`first-${name}`)])), order);
  await publish(folder, { delete: result('second-delete', false) }, order);

  const [page, plot] = [read(folder, 'md'), read(folder, 'svg')];
  assert.match(page, /second-delete: \*\*missed\*\*[^]*first-crash +\|/);
  assert.match(page, /On the day of first-crash/);
  assert.match(plot, /&#60;second-delete&#62;[^]*first-crash/);
  assert.doesNotMatch(page + plot, /first-delete/);
});

test('a lab that cannot measure a part says so, and keeps the figures of one that could', async (t) => {
  const folder = temporaryFolder(t);
  const unable = { ...result('none'), verdicts: [notMeasured(atMost('speed', NaN, 1, seconds))] };
  const publishPod = async (pod) => {
    await publish(folder, { pod }, ['pod']);
    return read(folder, 'md');
  };
  assert.match(await publishPod(unable), /speed .*not measured .*at most 1 s/);
  assert.equal(unable.verdicts.some(isMissed), false);
  await publishPod(result('quick'));
  assert.match(await publishPod(unable), /speed +\| quick +\|/);
});

test('only what is between the markers changes', () => {
  const place = (name) => `<!-- bench:${name} -->stale<!-- /bench:${name} -->`;
  const page = `a${['machine', 'gap', 'new-leader', 'costs'].map(place).join('')}b${place('targets')}c`;
  const filled = fillPage(page, { pod: result('$& | x') });
  assert.match(filled, /^a<!--[^]*-->b<!--[^]*\| \$& \\\| x \|[^]*-->c$/);
  assert.doesNotMatch(filled, /stale/);
  assert.equal(fillPage(filled, { pod: result('$& | x') }), filled);
  assert.throws(() => fillPage(page.replace(place('gap'), ''), {}), /needs <!-- bench:gap -->/);
});
