/** Makes up what really happened in a pod, shows the decision a stale part of it, and checks it against the truth. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { decideExit } from '../../../src/handover/rules/exit.ts';
import {
  at,
  claim,
  DELETING,
  ended,
  lock,
  pod,
  running,
  settings,
  UUID,
  waiting,
  moment,
} from '../fixtures.ts';

// Short, so that starts, writes and ends often share a second.
const span = fc.integer({ min: 1, max: 25 }).map((tenths) => tenths / 10);
const run = fc.record({
  pause: span,
  life: span,
  writes: fc.array(fc.integer({ min: 0, max: 9 }), { maxLength: 3 }),
});
const world = fc.record({
  // Any container may elect. The last run of each may go on for ever.
  containers: fc.array(
    fc.record({ runs: fc.array(run, { minLength: 1, maxLength: 3 }), endless: fc.boolean() }),
    {
      minLength: 1,
      maxLength: 2,
    },
  ),
  recurring: fc.boolean(),
  deleting: fc.boolean(),
  gone: fc.boolean(),
  statusAt: fc.integer({ min: 0, max: 120 }).map((tenths) => tenths / 10),
  lag: fc.integer({ min: 0, max: 30 }).map((tenths) => tenths / 10),
});

function timeline({ runs, endless }) {
  let clock = 0;
  return runs.map(({ pause, life, writes }, i) => {
    const start = clock + pause;
    clock = start + life;
    const end = endless && i === runs.length - 1 ? Infinity : clock;
    return { start, end, writes: writes.map((tenth) => start + (life * tenth) / 10) };
  });
}

function statusOf(runs, time) {
  const [latest, previous] = runs.filter(({ start }) => start <= time).reverse();
  if (!latest) return [waiting];
  const last = previous && ended(previous.start, previous.end);
  return [latest.end <= time ? ended(latest.start, latest.end) : running(latest.start), last];
}

/** The lock at that time, and the run that wrote it last. */
function lockAt(runs, time, recurring) {
  const writes = runs
    .flatMap((writer) => writer.writes.map((when) => ({ writer, when })))
    .filter(({ when }) => when <= time)
    .sort((a, b) => a.when - b.when);
  const last = writes.at(-1);
  if (!last) return {};
  // A run that finds its own holder string only renews. Any other acquires.
  const first = recurring
    ? writes[0]
    : writes[writes.findLastIndex(({ writer }) => writer !== last.writer) + 1];
  const holder = recurring ? 'web-abc12' : `web-abc12_${UUID}`;
  return { writer: last.writer, held: lock({ holder, acquired: first.when, renewed: last.when }) };
}

test("no history frees a live holder's lock", async () => {
  let releases = 0;
  const property = fc.property(world, ({ containers, recurring, deleting, gone, statusAt, lag }) => {
    const timelines = containers.map(timeline);
    // The release is conditional, so the lock is as it is now. The status is as old as it likes.
    const now = statusAt + lag;
    const { writer, held } = lockAt(timelines.flat(), now, recurring);
    if (!held) return;
    const over = timelines.flat().every(({ end }) => end <= statusAt);
    const subject = pod({
      containers: Object.fromEntries(timelines.map((runs, i) => [`c${i}`, statusOf(runs, statusAt)])),
      metadata: deleting ? DELETING : {},
      status: { phase: over && deleting ? 'Failed' : 'Running' },
    });
    const enrolled = {
      pod: subject,
      settings: settings(),
      runsChangedAt: 0,
      goneAt: gone ? at(now) : undefined,
    };
    if (decideExit(claim(subject, [held]), enrolled, moment(now))?.action !== 'release') return;
    releases++;
    assert.ok(writer.end <= now, 'the run that last wrote the lock is alive');
  });
  await fc.assert(property, { seed: 1, numRuns: 30_000 });
  assert.ok(releases > 3000, `only ${releases} histories ended in a release`);
});
