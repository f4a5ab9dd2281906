import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { historyOf, LABEL, lock, pod, report, stamped } from './fixtures.ts';

const as = (mode) => pod({ labels: { [LABEL]: mode } });
const after = (holder, ...endings) =>
  report([stamped(lock(), holder)], [holder], {}, { histories: [historyOf(...endings)] });

describe('a workload needs us only for crashes', () => {
  const quick = { freedBy: 'app', leaderlessSeconds: 2 };
  const cases: [string, object[], boolean][] = [
    ['it frees its lock and is soon followed', [quick, quick], true],
    ['a crash was slow', [quick, { cause: 'crashed' }], true],
    [
      'it was once scaled to zero',
      [quick, { ...quick, successor: undefined, leaderlessSeconds: undefined }],
      true,
    ],
    ['its lock once expired', [quick, {}], false],
    ['its successor sleeps', [{ ...quick, leaderlessSeconds: 40 }], false],
    ['it drains first', [{ ...quick, drainSeconds: 10 }], false],
    ['we freed its lock', [{ ...quick, freedBy: 'controller' }], false],
    ['it has not stopped yet', [], false],
  ];
  for (const [name, endings, expected] of cases) {
    it(`${expected ? '' : 'not '}if ${name}`, () => {
      assert.equal(after(as('observe'), ...endings).history[0].needsUsOnlyForCrashes, expected);
    });
  }
});

describe('the measured gap', () => {
  const gapOf = (holder, ...endings) => after(holder, ...endings).locks[0].measuredGapSeconds;
  const freed = { mode: 'after-exit', freedBy: 'controller', leaderlessSeconds: 3 };

  it('is of the deletions in the present mode', () => {
    const crash = { ...freed, cause: 'crashed', leaderlessSeconds: 1 };
    assert.deepEqual(gapOf(as('after-exit'), freed, crash, {}), { min: 3, max: 3 });
    assert.equal(gapOf(as('enabled'), freed, {}), null);
  });
});

it('the estimate has the start of a replacement only where there is no standby', () => {
  const startupWith = (...others) => report([lock()], [pod(), ...others]).locks[0].startup;
  assert.deepEqual([startupWith()?.seconds, startupWith(pod({ name: 'web-7d4b9c6f5-other' }))], [30, null]);
});

it("a namespace's view has only its own histories", () => {
  const inView = (namespace) => report([], [], {}, { namespace, histories: [historyOf({})] }).history.length;
  assert.deepEqual([inView('apps'), inView('other'), inView(undefined)], [1, 0, 1]);
});
