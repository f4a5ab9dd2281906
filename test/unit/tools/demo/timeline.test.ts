import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { drawAsSvg } from '../../../tools/demo/picture.ts';
import { drawInTerminal } from '../../../tools/demo/terminal.ts';

const every200ms = (from, to) => Array.from({ length: (to - from) * 5 + 1 }, (_, i) => from + i / 5);
const story = (title, newLeader, more = {}) => ({
  title,
  moments: [
    { what: 'rollout restart', at: 0 },
    { what: 'new leader', at: newLeader },
  ],
  oldWrites: every200ms(-9, 0),
  newWrites: every200ms(newLeader, 40),
  gap: { from: 0, to: newLeader },
  overlaps: 0,
  ...more,
});
const stories = [story('Fast', 2), story('Slow', 25)];
const lines = (...args) => stripVTControlCharacters(drawInTerminal(...args)).split('\n');

for (const columns of [72, 80, 200]) {
  test(`both handovers share one axis, within ${columns} columns`, () => {
    const drawn = lines(stories, columns);
    const column = (pattern, sign) => drawn.findLast((line) => pattern.test(line)).indexOf(sign);
    assert.ok(drawn.every((line) => line.length < columns));
    assert.equal(column(/rollout restart .*●/, '●'), drawn[0].indexOf('0s'));
    assert.equal(column(/25\.00 s/, '●'), drawn[0].indexOf('25s'));
    assert.equal(column(/new leader writes/, '█'), drawn[0].indexOf('25s'));
  });
}

test('the headline is the gap in the work, not the time to a new leader', () => {
  const waited = [story('Waited', 4, { gap: { from: 3.9, to: 4.02 } }), stories[1]];
  for (const drawing of [stripVTControlCharacters(drawInTerminal(waited, 80)), drawAsSvg(waited)]) {
    assert.match(drawing, /Waited: no working leader for 0\.12 s[^]*Slow: no working leader for 25\.0 s/);
  }
});

test('two writers are named in both drawings', () => {
  const unsafe = [story('Unsafe', 2, { overlaps: 3 })];
  for (const drawing of [drawInTerminal(unsafe, 80), drawAsSvg(unsafe)]) {
    assert.match(drawing, /TWO WRITERS: 3/);
    assert.doesNotMatch(drawing, /Never/);
  }
});
