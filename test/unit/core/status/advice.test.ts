import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/config/parse.ts';
import { LABEL, lock, LOCKS, ownedBy, pod, report, UUID } from './fixtures.ts';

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
    const mode = against.length > 0 ? 'after-exit' : 'pre-stop';
    it(`is ${mode} for ${name}`, () => {
      const { labels, annotations, because } = advice([lock()], [holder], setup);
      assert.deepEqual([labels, annotations, because.map((f) => f.reason)], [{ [LABEL]: mode }, {}, against]);
    });
  }
  it('is none for a pod that opted out, or is covered', () => {
    for (const mode of ['disabled', 'after-exit']) {
      assert.deepEqual(report([lock()], [pod({ labels: { [LABEL]: mode } })]).suggestions, []);
    }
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
  it("go into the pod's target if it has one, which keeps its other settings", () => {
    const old = 'targets: [{namespace: apps, selector: {}, election: observe, onCrash: keep}]';
    const { target, labels } = advice(dbLocks, [stateful()], {
      ...NO_STAMPS,
      targets: parseConfig(old).targets,
    });
    const { targets } = parseConfig(JSON.stringify({ targets: [target] }));
    assert.deepEqual(labels, {});
    assert.equal(targets[0].settings.onCrash, 'keep');
    assert.deepEqual(
      report(dbLocks, [stateful()], { targets }).locks.map((row) => row.covered),
      [true, true],
    );
  });
});
