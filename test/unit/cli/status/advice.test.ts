import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { historyOf, LABEL, lock, LOCKS, ownedBy, pod, report, UUID } from './fixtures.ts';

const advice = (locks, pods, setup = {}) => {
  const { suggestions } = report(locks, pods, setup);
  assert.equal(suggestions.length, 1);
  return suggestions[0];
};
const stateful = (metadata = {}) => pod({ name: 'db-0', ...ownedBy('StatefulSet', 'db'), ...metadata });
const dbLocks = [
  lock({ holder: 'db-0', name: 'near' }),
  lock({ holder: 'db-0', name: 'far', namespace: 'kube-system' }),
];

describe('the suggested mode', () => {
  const cases: [string, any, any, string[]][] = [
    ['a plain controller', pod(), {}, []],
    ['a wrong label', pod({ labels: { [LABEL]: 'true' } }), {}, []],
    ['an observed pod', pod({ labels: { [LABEL]: 'observe' } }), {}, []],
    ['hostPID', pod({}, { hostPID: true }), {}, ['acts-outside-api']],
    ['no token', pod({}, { volumes: [] }), {}, ['no-token']],
    ['a long grace period', pod({}, { terminationGracePeriodSeconds: 300 }), {}, ['long-drain']],
    ['preStop off', pod(), { preStop: false }, ['not-pre-stop']],
    ['a bare pod', pod({ ownerReferences: [] }), {}, ['not-recreated']],
    [
      'a cloud role',
      pod({}, { containers: [{ ...pod().spec.containers[0], env: [{ name: 'AWS_ROLE_ARN' }] }] }),
      {},
      ['outside-credentials'],
    ],
  ];
  for (const [name, holder, setup, against] of cases) {
    it(`is after-exit for ${name}`, () => {
      const { labels, annotations, because } = advice([lock()], [holder], setup);
      assert.deepEqual(
        [labels, annotations, because.map((f) => f.code)],
        [{ [LABEL]: 'after-exit' }, {}, against],
      );
    });
  }
  it('is none for a pod that opted out, or is covered', () => {
    for (const mode of ['disabled', 'after-exit']) {
      assert.deepEqual(report([lock()], [pod({ labels: { [LABEL]: mode } })]).suggestions, []);
    }
  });
});

describe('pre-stop', () => {
  const observed = (spec = {}) => pod({ labels: { [LABEL]: 'observe' } }, spec);
  const app = (fields) => ({ containers: [{ ...pod().spec.containers[0], ...fields }] });
  const sleeping = (seconds) => app({ lifecycle: { preStop: { sleep: { seconds } } } });
  const after = (holder, drains, fields = {}) => {
    const histories = [historyOf(...drains.map((drainSeconds) => ({ drainSeconds, ...fields })))];
    return report([lock()], [holder], {}, { histories });
  };
  const cases: [string, any, number[], string, string[]][] = [
    ['a slow drain', observed(), [9, 10], 'pre-stop', []],
    [
      'a slow drain within a long grace period',
      observed({ terminationGracePeriodSeconds: 300 }),
      [9],
      'pre-stop',
      [],
    ],
    ['a slow drain after a sleep of its own', observed(sleeping(5)), [14], 'pre-stop', []],
    ['a quick exit', observed(), [0.3], 'after-exit', []],
    ['one slow stop among quick ones', observed(), [9, 0.3, 0.2], 'after-exit', []],
    ['a drain that outlasts the lease', observed(), [25], 'after-exit', ['long-drain']],
    [
      "a slow drain on the node's network",
      observed({ hostNetwork: true }),
      [9],
      'after-exit',
      ['acts-outside-api'],
    ],
    [
      'a slow drain with a cloud role',
      observed(app({ env: [{ name: 'AWS_ROLE_ARN' }] })),
      [9],
      'after-exit',
      ['outside-credentials'],
    ],
    ['a drain that is its own sleep', observed(sleeping(10)), [10.4], 'after-exit', ['drains-in-own-hook']],
    [
      'a drain that may be in its own hook',
      observed(app({ lifecycle: { preStop: { exec: { command: ['/quit'] } } } })),
      [9],
      'after-exit',
      ['drains-in-own-hook'],
    ],
  ];
  for (const [name, holder, drains, expected, against] of cases) {
    it(`is ${expected === 'pre-stop' ? '' : 'not '}advised for ${name}`, () => {
      const [{ mode, labels, because }] = after(holder, drains).suggestions;
      assert.deepEqual([mode, labels[LABEL], because.map((f) => f.code)], [expected, expected, against]);
    });
  }
  it('is not advised on crashes alone', () => {
    assert.equal(after(observed(), [9], { cause: 'crashed' }).suggestions[0].mode, 'after-exit');
  });
  it('is only an option for a workload whose owner chose after-exit', () => {
    const chosen = (spec = {}) => pod({ labels: { [LABEL]: 'after-exit' } }, spec);
    const { suggestions, preStopSuggestions } = after(chosen(), [9]);
    assert.deepEqual([suggestions, preStopSuggestions[0].labels], [[], { [LABEL]: 'pre-stop' }]);
    assert.deepEqual(after(chosen(), [1]).preStopSuggestions, []);
    assert.deepEqual(after(chosen({ hostPID: true }), [9]).preStopSuggestions, []);
  });
});

describe('the suggested locks', () => {
  const NO_STAMPS = { preStop: false };
  it('are none where the label alone brings a stamp', () => {
    assert.deepEqual(advice(dbLocks, [stateful()]).annotations, {});
    assert.deepEqual(report(dbLocks, [stateful({ labels: { [LABEL]: 'after-exit' } })]).suggestions, []);
  });
  it('include those that are covered already, and leave the chosen mode alone', () => {
    const { labels, annotations } = advice(
      dbLocks,
      [stateful({ labels: { [LABEL]: 'after-exit' } })],
      NO_STAMPS,
    );
    assert.deepEqual([labels, annotations], [{}, { [LOCKS]: 'apps/near,kube-system/far' }]);
  });
  it('keep what the annotation names now', () => {
    const { annotations } = advice(dbLocks, [
      stateful({ annotations: { [LOCKS]: 'ne*@app, configmap:x/y' } }),
    ]);
    assert.deepEqual(annotations, { [LOCKS]: 'apps/ne*@app,configmap:x/y,kube-system/far' });
  });
  it('come once for a workload whose pods hold a lock each', () => {
    const locks = [lock(), lock({ name: 'second', holder: `web-7d4b9c6f5-other_${UUID}` })];
    assert.equal(advice(locks, [pod(), pod({ name: 'web-7d4b9c6f5-other' })]).workload.name, 'web');
  });
  const old = 'targets: [{namespace: apps, selector: {}, election: observe, onCrash: keep}]';
  const targeted = { ...NO_STAMPS, targets: parseConfig(old).targets };
  it("go into the template, with the target's settings, if no label singles the pods out", () => {
    const { target, labels, annotations } = advice(dbLocks, [stateful()], targeted);
    assert.deepEqual(
      [target, labels, annotations],
      [
        null,
        { [LABEL]: 'after-exit' },
        { [LOCKS]: 'apps/near,kube-system/far', 'lease-handoff.io/on-crash': 'keep' },
      ],
    );
  });
  it('go into a target if the pod has one, which keeps its other settings', () => {
    const db = stateful({ labels: { app: 'db' } });
    const { target, labels } = advice(dbLocks, [db], targeted);
    const { targets } = parseConfig(JSON.stringify({ targets: [target] }));
    assert.deepEqual(labels, {});
    assert.equal(targets[0].settings.onCrash, 'keep');
    assert.deepEqual(
      report(dbLocks, [db], { targets }).locks.map((row) => row.covered),
      [true, true],
    );
  });
});
