import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { renderStatus } from '../../../../src/cli/status/output/terminal.ts';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { historyOf, LABEL, lock, LOCKS, ownedBy, pod, report, stamped, UUID, WAIT } from './fixtures.ts';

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
    ['an install with no fence', pod(), { hasFence: false }, ['not-pre-stop']],
    ['an observed pod', pod({ labels: { [LABEL]: 'observe' } }), {}, []],
    ['hostPID', pod({}, { hostPID: true }), {}, ['acts-outside-api']],
    ['no token', pod({}, { volumes: [] }), {}, ['no-token']],
    ['a long grace period', pod({}, { terminationGracePeriodSeconds: 300 }), {}, []],
    [
      'a cloud role',
      pod({}, { containers: [{ ...pod().spec.containers[0], env: [{ name: 'AWS_ROLE_ARN' }] }] }),
      {},
      ['outside-credentials'],
    ],
  ];
  for (const [name, holder, setup, against] of cases) {
    it(`is enabled for ${name}`, () => {
      const { labels, annotations, because } = advice([lock()], [holder], setup);
      assert.deepEqual(
        [labels, annotations, because.map((f) => f.code)],
        [{ [LABEL]: 'enabled' }, {}, against],
      );
    });
  }
  it('is after-exit for a pod that cannot get the hook', () => {
    assert.equal(advice([lock()], [pod()], { preStop: false }).mode, 'after-exit');
    assert.equal(advice([lock()], [pod()], { withoutWebhook: ['apps'] }).mode, 'after-exit');
    assert.equal(advice([lock()], [pod({ ownerReferences: [] })]).mode, 'after-exit');
  });
  it('is not enabled where that would make a leftover `container` the only one that acts', () => {
    const annotations = { 'lease-handoff.io/container': 'app' };
    assert.equal(advice([lock()], [pod({ annotations })]).mode, 'after-exit');
  });
  it('is none for a pod that opted out, or is enabled', () => {
    for (const mode of ['disabled', 'enabled']) {
      assert.deepEqual(report([lock()], [pod({ labels: { [LABEL]: mode } })]).suggestions, []);
    }
  });
});

describe('a chosen mode', () => {
  const changes = (pods) =>
    report([lock()], pods).suggestions.map(({ labels, annotations }) => ({ ...labels, ...annotations }));
  const as = (mode, annotations = {}, spec = {}) => pod({ labels: { [LABEL]: mode }, annotations }, spec);

  it('gets a wait if a lost node would strand its leader', () => {
    assert.deepEqual(changes([as('after-exit')]), [{ [LABEL]: 'enabled' }]);
    assert.deepEqual(changes([as('pre-stop')]), [{ [WAIT]: '90s' }]);
  });
  it('stays if enabled would give `container` a new meaning', () => {
    assert.deepEqual(changes([as('after-exit', { 'lease-handoff.io/container': 'app' })]), [
      { [WAIT]: '90s' },
    ]);
  });
  it('stays as it is beside a standby, or if a wait would not help', () => {
    assert.deepEqual(changes([as('after-exit'), pod({ name: 'other' }, { nodeName: 'node-2' })]), []);
    assert.deepEqual(changes([as('after-exit', {}, { tolerations: [{ operator: 'Exists' }] })]), []);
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
    ['a quick exit', observed(), [0.3], 'enabled', []],
    ['one slow stop among quick ones', observed(), [9, 0.3, 0.2], 'enabled', []],
    ['a drain that outlasts the lease', observed(), [25], 'enabled', ['long-drain']],
    [
      "a slow drain on the node's network",
      observed({ hostNetwork: true }),
      [9],
      'enabled',
      ['acts-outside-api'],
    ],
    [
      'a slow drain with a cloud role',
      observed(app({ env: [{ name: 'AWS_ROLE_ARN' }] })),
      [9],
      'enabled',
      ['outside-credentials'],
    ],
    ['a drain that is its own sleep', observed(sleeping(10)), [10.4], 'enabled', ['drains-in-own-hook']],
    [
      'a drain that may be in its own hook',
      observed(app({ lifecycle: { preStop: { exec: { command: ['/quit'] } } } })),
      [9],
      'enabled',
      ['drains-in-own-hook'],
    ],
  ];
  for (const [name, holder, drains, expected, against] of cases) {
    it(`is ${expected === 'pre-stop' ? '' : 'not '}advised for ${name}`, () => {
      const { suggestions, preStopSuggestions } = after(holder, drains);
      const [{ mode, because }] = suggestions;
      assert.deepEqual([mode, because.map((f) => f.code)], ['enabled', against]);
      assert.deepEqual(
        preStopSuggestions.map(({ labels, annotations }) => ({ ...labels, ...annotations })),
        expected === 'pre-stop' ? [{ [LABEL]: 'pre-stop', [WAIT]: '90s' }] : [],
      );
    });
  }
  it('is not advised on crashes alone, or on a long grace period', () => {
    assert.deepEqual(after(observed(), [9], { cause: 'crashed' }).preStopSuggestions, []);
    assert.deepEqual(after(observed({ terminationGracePeriodSeconds: 300 }), []).preStopSuggestions, []);
  });
  it('keeps the wait that enabled implied, or that the owner chose', () => {
    const changeOf = (annotations) => {
      const holder = pod({ labels: { [LABEL]: 'enabled' }, annotations });
      const { suggestions, preStopSuggestions } = after(holder, [9]);
      assert.deepEqual([suggestions, preStopSuggestions[0].labels], [[], { [LABEL]: 'pre-stop' }]);
      return preStopSuggestions[0].annotations;
    };
    assert.deepEqual([changeOf({}), changeOf({ [WAIT]: '2m' })], [{ [WAIT]: '90s' }, {}]);
  });
});

describe('the suggested locks', () => {
  const NO_STAMPS = { preStop: false, replacePods: false };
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
      report(dbLocks, [db], { targets }).locks.map((row) => row.release),
      ['after-exit', 'after-exit'],
    );
  });
});

describe("a CSI controller's pod", () => {
  const ROLES = ['provisioner', 'attacher', 'resizer', 'snapshotter'];
  const containers = [
    { ...pod().spec.containers[0], name: 'ebs-plugin' },
    ...ROLES.map((role) => ({ name: role, image: `registry.k8s.io/sig-storage/csi-${role}:v4` })),
    { name: 'liveness-probe', image: 'registry.k8s.io/sig-storage/livenessprobe:v2' },
  ];
  const locks = [
    lock({ name: 'ebs-csi-aws-com', writer: 'csi-provisioner' }),
    lock({ name: 'external-attacher-leader-ebs-csi-aws-com' }),
    lock({ name: 'external-resizer-ebs-csi-aws-com' }),
    lock({ name: 'external-snapshotter-leader-ebs-csi-aws-com' }),
  ];
  const LIST = locks.map(({ name }, i) => `apps/${name}@${ROLES[i]}`).join(',');
  const reportWith = (labels, annotations) => {
    const holder = pod({ labels, annotations }, { containers });
    return report(
      locks.map((each) => stamped(each, holder)),
      [holder],
    );
  };

  it('gets one lock for each sidecar with its label, and is then covered', () => {
    const [{ labels, annotations }] = reportWith({}, {}).suggestions;
    assert.deepEqual([labels, annotations], [{ [LABEL]: 'enabled' }, { [LOCKS]: LIST }]);
    assert.ok(reportWith(labels, {}).locks.every(({ covered }) => !covered));
    const after = reportWith(labels, annotations);
    assert.deepEqual(
      [after.locks.map(({ covered }) => covered), after.suggestions],
      [[true, true, true, true], []],
    );
  });
  it("gets the provisioner's lock named, although its holder string names no pod", () => {
    const unnamed = { ...locks[0], holder: '1767261600000-8081-ebs-csi-aws-com' };
    const { suggestions } = report([unnamed, ...locks.slice(1)], [pod({}, { containers })]);
    assert.deepEqual(suggestions[0].annotations, { [LOCKS]: LIST });
  });
  it('gets the containers added to a list that has none', () => {
    const { suggestions } = reportWith({ [LABEL]: 'enabled' }, { [LOCKS]: 'other,ebs-csi-aws-com' });
    assert.deepEqual(suggestions[0].annotations, { [LOCKS]: `apps/other,${LIST}` });
  });
  it('is printed within 120 columns, as a command that a shell reads the same', () => {
    const found = reportWith({}, {});
    const text = stripVTControlCharacters(renderStatus(found, 120));
    assert.deepEqual(
      text.split('\n').filter((line) => line.length > 120),
      [],
    );
    const wordsOf = (command) =>
      String(execFileSync('sh', ['-c', `kubectl() { printf '%s\\n' "$@"; }; ${command}`]));
    const [folded] = /^ +kubectl (.*\\\n){2,}.*/m.exec(text);
    assert.equal(wordsOf(folded), wordsOf(found.suggestions[0].command));
  });
});
