import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SCENARIOS } from '../../../tools/bench/handovers/scenarios.ts';
import { summarise } from '../../../tools/bench/handovers/summary.ts';
import { Turns } from '../../../tools/bench/handovers/turns.ts';
import { atLeast, atMost, milliseconds, times } from '../../../tools/bench/report/report.ts';
import { interleave, median, most, quantile } from '../../../tools/bench/statistics.ts';

test('statistics sort by value, and interpolate', () => {
  assert.equal(median([10, 9, 100]), 10);
  assert.equal(median([4, 1, 3, 2]), 2.5);
  assert.equal(most([9, 100, 10]), 100);
  assert.equal(quantile([0, 200], 0.99), 198);
  assert.equal(median([]), NaN);
});

test('cases take turns to go first', () => {
  assert.equal(interleave(['a', 'b', 'c'], 3).join(''), 'abccbaabc');
});

test('a verdict judges the value, not its rounded text', () => {
  const verdict = atLeast('x', 0.699, 0.7, times);
  assert.deepEqual(verdict, { what: 'x', measured: '0.70 times', target: 'at least 0.7 times', met: false });
  assert.equal(atLeast('x', 12, 12, times).met, true);
  assert.equal(atLeast('x', 1, 60, times).target, 'at least 60 times');
  assert.equal(atMost('x', 400.1, 400, milliseconds).met, false);
});

test('what was not measured meets no target', () => {
  assert.equal(atMost('x', NaN, 1, times).met, false);
  assert.equal(atLeast('x', Infinity, 1, times).met, false);
});

const scenario = { ...SCENARIOS.find(({ name }) => name === 'delete'), handovers: 1 };
const samples = (changes = {}) =>
  Object.entries({
    none: { newLeader: 26 },
    'on-cancel': { newLeader: 10, release: 10 },
    clear: { newLeader: 1, release: 0.1, twoWriters: true },
    'after-exit': { newLeader: 11, release: 11 },
    'pre-stop': { newLeader: 2, release: 0.3, byHook: true },
    uuid: { newLeader: 2.5, release: 0.3, byHook: true },
  }).map(([way, sample]) => ({ way, ...sample, ...changes[way] }));
const misses = (given) =>
  summarise(scenario, given)
    .verdicts.filter(({ met }) => !met)
    .map(({ what }) => what)
    .join();

test('the targets are ratios of medians', () => {
  assert.deepEqual(
    summarise(scenario, samples()).verdicts.map(({ measured }) => measured),
    ['13.0 times', '5.00 times', '300 ms, 3.00 times a preStop with no fence', '10.4 times', '0'],
  );
  assert.match(misses(samples({ 'pre-stop': { newLeader: 2.1 } })), /^[^,]*ReleaseOnCancel$/);
});

test('two writers miss a target in our modes, and only there', () => {
  assert.equal(misses(samples()), '');
  assert.match(misses(samples({ 'pre-stop': { twoWriters: true } })), /two writers/);
  assert.match(misses(samples({ 'after-exit': { twoWriters: true } })), /two writers/);
  assert.match(misses(samples({ uuid: { twoWriters: true } })), /two writers/);
});

test('a handover that did not finish misses a target', () => {
  assert.equal(misses(samples().filter(({ way }) => way !== 'after-exit')), 'Handovers that finished');
});

test('with wait, the target is for the gap, and the table shows what the wait costs', () => {
  const surge = { ...SCENARIOS.find(({ name }) => name === 'wait-surge'), handovers: 3 };
  const three = (way, gaps, rest) => gaps.map((gap) => ({ way, gap, newLeader: 40, ...rest }));
  const report = (gaps) =>
    summarise(surge, [
      ...three('on-cancel', [20, 30, 50], { takeover: 0.01, gone: 12 }),
      ...three('pre-stop-wait', gaps, { takeover: 0.09, gone: 52.5, offered: true }),
    ]);
  const { table, verdicts } = report([0.1, 0.25, 3]);
  assert.deepEqual(table[2], [
    'pre-stop with wait',
    '3, 3 offered',
    '0.25 s (3.00 s)',
    '0.09 s (0.09 s)',
    '52.5 s (52.5 s), 40.5 s longer',
    '0',
  ]);
  assert.deepEqual([verdicts[0].measured, verdicts[0].met], ['120.0 times', true]);
  assert.equal(report([0.1, 0.31, 3]).verdicts[0].met, false);
});

test('after a lost node, the gap must be both a fraction of the control and close to the lease', () => {
  const lost = { ...SCENARIOS.find(({ name }) => name === 'node-lost'), handovers: 1 };
  const met = (control, ours) =>
    summarise(lost, [
      { way: 'none', gap: control },
      { way: 'enabled', gap: ours },
    ]).verdicts.map(({ met }) => met);
  assert.deepEqual(met(375, 25), [true, true, true]);
  assert.deepEqual(met(374, 25), [false, true, true]);
  assert.deepEqual(met(400, 25.1), [true, false, true]);
});

/** Gives each action's urgency and the second of its turn, on a machine whose load is a function of the second. */
async function turnsOf(load, actions) {
  let now = 0;
  const turns = new Turns(async (ms) => {
    await new Promise(setImmediate);
    now += ms;
    return load(now / 1000);
  });
  const taken = [];
  const take = async (action) => {
    await turns.take({ quietMs: 1000, ...action });
    taken.push([action.urgency, Math.floor(now / 1000)]);
  };
  await Promise.all(actions.map(take));
  return taken;
}

test('of those that wait for a turn, the most urgent goes first', async () => {
  const actions = [0, 1, 3, 2].map((urgency) => ({ urgency }));
  assert.deepEqual(await turnsOf(() => 0.2, actions), [
    [0, 0],
    [3, 1],
    [2, 2],
    [1, 3],
  ]);
});

test('a turn waits while the machine is saturated, but not for good', async () => {
  const actions = [{ urgency: 0 }, { urgency: 1 }];
  assert.deepEqual(await turnsOf((second) => (second < 4 ? 1 : 0.2), actions), [
    [0, 0],
    [1, 4],
  ]);
  assert.deepEqual(await turnsOf(() => 1, actions), [
    [0, 0],
    [1, 11],
  ]);
});

test('on a machine with little room, a handover goes before a more urgent new election', async () => {
  const actions = [{ urgency: 0, quietMs: 10_000 }, { urgency: 2, addsLoad: true }, { urgency: 1 }];
  const order = async (load) => (await turnsOf(() => load, actions)).map(([urgency]) => urgency);
  assert.deepEqual(await order(0.8), [0, 1, 2]);
  assert.deepEqual(await order(0.5), [0, 2, 1]);
});
