import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ENDINGS, judge, worseEndings } from '../../field/results.ts';

const controller = { work: { finishedBy: ({ name }) => name } };
const write = (name: string, at: number) => ({ pod: 'a', received: at, answered: at, object: { name } });
const asked = ['a', 'b', 'c', 'd'].map((name, index) => ({ name, asked: index * 1000 }));

test('a trial that was given up gives a bound, whatever was done later', () => {
  const trial = { ending: 'lost node', asked: asked.slice(0, 2), finished: ['a'], gaveUp: 81_000 };
  assert.deepEqual(judge(controller, trial, [write('a', 100), write('b', 90_000)]), {
    ending: 'lost node',
    seconds: 80,
    over: true,
  });
  assert.equal(judge(controller, trial, [write('a', 100), write('b', 1100)]).seconds, 80);
});

test('a piece that a leader left half done counts until the cluster showed it as finished', () => {
  const trial = { ending: 'lost node', asked: [{ ...asked[0], waiting: 400_000 }], finished: ['a'] };
  assert.equal(judge(controller, trial, [write('a', 200)]).seconds, 400);
});

test('a piece that was done twice, unless by one pod, and work that was lost twice, fail the trial', () => {
  const trial = (...finished: string[]) => ({ ending: 'crash', asked, finished });
  const [a, b, d] = [write('a', 100), write('b', 1100), write('d', 3100)];
  assert.equal(judge(controller, trial('a', 'd'), [a, d]).seconds, 2.1);
  assert.throws(() => judge(controller, trial('a', 'd', 'd'), [a, d]), /shows d 2 times/);
  assert.throws(() => judge(controller, trial('a', 'd', 'd'), [a, d, { ...d, pod: 'b' }]), /by a,b/);
  assert.equal(judge(controller, trial('a', 'd', 'd'), [a, d, d]).seconds, 2.1);
  assert.throws(() => judge(controller, trial('b', 'd'), [b, d]), /lost at more than one time/);
});

test('enabled may be a poll worse in the median, and no more', () => {
  const rounds = (mode: string, ending: string, all: number[]) =>
    all.map((seconds) => ({ mode, ending, seconds }));
  const withCrashes = (...crashes: number[]) =>
    ENDINGS.flatMap((ending) => [
      ...rounds('none', ending, [1, 2, 3]),
      ...rounds('enabled', ending, ending === 'crash' ? crashes : [1, 2, 3]),
      ...rounds('pre-stop', ending, [50, 50, 50]),
    ]);
  assert.deepEqual(worseEndings(withCrashes(1, 6, 30), 4), []);
  assert.deepEqual(worseEndings(withCrashes(1, 7, 7), 4), ['crash: 7 s with enabled, and 2 s with no label']);
  assert.equal(worseEndings(withCrashes(), 4).length, 1);
});

test('the outage of a controller whose informers back off is judged by its lock', () => {
  const renewal = (at: number) => ({ ...write('lock', at), object: { resource: 'leases', name: 'lock' } });
  const outcome = (mode: string, ending: string, lockedAt: number, workedAt: number) => ({
    mode,
    ...judge(
      { ...controller, lease: 'lock', backsOff: true },
      { ending, asked: [asked[0]], finished: ['a'] },
      [renewal(-56_000), renewal(lockedAt), write('a', workedAt)],
    ),
  });
  const worse = (lockedAt: number, workedAt: number) =>
    worseEndings(
      ENDINGS.flatMap((ending) => [
        outcome('none', ending, -200, 58_000),
        outcome('enabled', ending, lockedAt, workedAt),
      ]),
      4,
    ).map((line) => line.split(':')[0]);
  assert.deepEqual(worse(3000, 76_000), ['rollout', 'delete', 'eviction', 'crash', 'lost node']);
  assert.deepEqual(worse(5000, 58_000), ['outage']);
});
