import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import {
  defined,
  historyOf,
  HOOKED,
  LABEL,
  lock,
  LOCKS,
  NOW,
  ownedBy,
  pod,
  report,
  stamped,
  started,
  WAIT,
} from './fixtures.ts';

const codes = ({ warnings }) => warnings.map(({ code }) => code);
const [APP] = pod().spec.containers;

describe('a workload that is Ready only as leader', () => {
  const START = Date.parse(pod().status.startTime);
  const probed = (metadata = {}, times = {}, path = '/healthz') =>
    started(pod(metadata, { containers: [{ ...APP, readinessProbe: { httpGet: { path } } }] }), {
      running: 1,
      ready: 2,
      ...times,
    });
  const unready = (metadata = {}, times = {}) => {
    const peer = probed({ ...metadata, name: 'next' }, times);
    peer.status.conditions[0].status = 'False';
    return peer;
  };
  const unreadyBut = (conditions) => {
    const peer = unready();
    peer.status.conditions.push(...Object.entries(conditions).map(([type, status]) => ({ type, status })));
    return peer;
  };
  const warned = (pods, definition = defined()) => {
    const held = lock({ holder: pods[0].metadata.name });
    return report([held], pods, {}, { definitions: [definition] }).warnings;
  };

  const signs: [string, any[], boolean][] = [
    ['a peer that runs and is not Ready', [probed(), unready()], true],
    ['a probe that asks who leads', [probed({}, {}, '/is-leader')], true],
    ['a leader with no peer', [probed()], false],
    ['a peer that has just started', [probed(), unready({}, { running: (NOW - START) / 1000 - 3 })], false],
    ['a peer that crashes', [probed(), unready({}, { restartCount: 4 })], false],
    ['a peer on a lost node', [probed(), unreadyBut({ ContainersReady: 'True' })], false],
    ['a peer whose probe fails', [probed(), unreadyBut({ ContainersReady: 'False' })], true],
    ['a peer whose gate is shut', [probed(), unreadyBut({ ContainersReady: 'True', leader: 'False' })], true],
    ['a standby that is Ready', [probed(), unready(), probed({ name: 'standby' })], false],
    ['pods with no probe', [started(pod(), { running: 1, ready: 2 }), unready()], false],
  ];
  for (const [name, pods, expected] of signs) {
    it(`is ${expected ? '' : 'not '}seen in ${name}`, () => {
      assert.deepEqual(codes({ warnings: warned(pods) }), expected ? ['ready-only-as-leader'] : []);
    });
  }

  const rolling = (replicas, rollingUpdate) => ({ replicas, strategy: { rollingUpdate } });
  const ALL = { strategy: { rollingUpdate: { maxUnavailable: '100%' } } };
  const strategies: [string, object, object?][] = [
    ['Deployment', {}, ALL],
    ['Deployment', rolling(3, { maxUnavailable: 2 }), ALL],
    ['Deployment', rolling(1, { maxUnavailable: '99%' }), ALL],
    ['Deployment', rolling(1, { maxUnavailable: 1 })],
    ['Deployment', rolling(1, { maxUnavailable: '25%', maxSurge: 0 })],
    ['Deployment', { replicas: 3, ...ALL }],
    ['Deployment', { strategy: { type: 'Recreate' } }],
    ['StatefulSet', { replicas: 2 }, { updateStrategy: { type: 'OnDelete', rollingUpdate: null } }],
    ['StatefulSet', { replicas: 1 }],
    [
      'DaemonSet',
      { replicas: 2 },
      { updateStrategy: { rollingUpdate: { maxUnavailable: '100%', maxSurge: 0 } } },
    ],
    ['DaemonSet', { replicas: 2, updateStrategy: { type: 'OnDelete' } }],
  ];
  for (const [kind, spec, remedy] of strategies) {
    it(`${remedy ? 'deadlocks' : 'rolls out'} as a ${kind} with ${JSON.stringify(spec)}`, () => {
      const owner = kind === 'Deployment' ? {} : ownedBy(kind, 'web');
      const [warning] = warned([probed(owner), unready(owner)], defined(spec, {}, kind));
      assert.deepEqual(warning && JSON.parse(warning.command.split("'")[1]).spec, remedy);
    });
  }
});

describe("the app's own preStop", () => {
  const withHook = (preStop, grace, mode) =>
    pod(
      { labels: mode ? { [LABEL]: mode } : {} },
      { ...HOOKED, terminationGracePeriodSeconds: grace, containers: [{ ...APP, lifecycle: { preStop } }] },
    );
  const wrapped = (grace, ...own) =>
    withHook(
      { exec: { command: ['/.lease-handoff/shim', 'pre-stop', `--grace=${grace}`, ...own] } },
      grace,
      'pre-stop',
    );
  const reportOf = (holder, drainSeconds = 9) =>
    report([stamped(lock(), holder)], [holder], {}, { histories: [historyOf({ drainSeconds })] });

  const cases: [string, any, number, boolean][] = [
    ['none', wrapped(300), 2, false],
    ['a command', wrapped(300, '--', '/quit'), 300, true],
    ['a request', wrapped(30, '--http-get={}'), 30, true],
  ];
  for (const [name, holder, max, warns] of cases) {
    it(`counts toward the handover: ${name}`, () => {
      const result = reportOf(holder);
      assert.deepEqual(
        [result.locks[0].handoverSeconds, codes(result)],
        [{ min: 0, max }, warns ? ['drains-in-own-hook'] : []],
      );
    });
  }
  it('gets no warning until a slow drain is measured', () => {
    assert.deepEqual(codes(reportOf(wrapped(300, '--', '/quit'), 0.3)), []);
  });
});

describe('a mistake', () => {
  const labels = { [LABEL]: 'after-exit' };
  const of = (...definitions) => report([], [], {}, { definitions });

  for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet']) {
    it(`is a label or annotation on the ${kind} itself`, () => {
      const annotations = { [WAIT]: '90s', [LOCKS]: 'web', 'lease-handoff.io/woken': 'x' };
      const result = of(defined({}, { labels, annotations }, kind));
      assert.deepEqual(codes(result), ['label-misplaced', 'wait-misplaced', 'annotation-misplaced']);
      assert.ok(result.warnings[2].message.endsWith(`(${LOCKS})`));
    });
  }
  it('earns no advice if it was meant to opt out', () => {
    const definitions = [defined({}, { labels: { [LABEL]: 'disabled' } })];
    const { suggestions, waitSuggestions } = report([lock()], [pod()], {}, { definitions });
    assert.deepEqual([suggestions, waitSuggestions], [[], []]);
  });
  it('is not a label that the template has too', () => {
    assert.deepEqual(codes(of(defined({ template: { metadata: { labels } } }, { labels }))), []);
  });

  for (const [typed, meant] of [
    ['prestop', 'pre-stop'],
    ['AfterExit', 'after-exit'],
    ['observer', 'observe'],
    ['disable', 'disabled'],
    ['true', 'enabled'],
    ['leader', undefined],
  ]) {
    it(`is the mode ${typed}, once for a template and its pods`, () => {
      const metadata = { labels: { [LABEL]: typed } };
      const definitions = [defined({ template: { metadata } })];
      const result = report([lock()], [pod(metadata)], {}, { definitions });
      assert.deepEqual(codes(result), ['unknown-mode']);
      assert.equal(/did you mean ([\w-]+)/.exec(result.warnings[0].message)?.[1], meant);
      assert.equal(result.suggestions.length, meant === 'disabled' ? 0 : 1);
    });
  }

  it('is a target that selects nothing, as far as the view shows', () => {
    const target = (namespace, app) => ({
      namespace,
      selector: { matchLabels: { app } },
      election: 'observe',
    });
    const all = [target('apps', 'web'), target('apps', 'wbe'), target('aps', 'web')];
    const setup = {
      targets: parseConfig(JSON.stringify({ targets: all })).targets,
      existingNamespaces: ['apps'],
    };
    const idle = (namespace) =>
      report([], [pod({ labels: { app: 'web' } })], setup, { namespace }).idleTargets.map(
        (f) => `${f.index} ${f.code}`,
      );
    assert.deepEqual(idle(undefined), ['1 target-no-pod', '2 target-no-namespace']);
    assert.deepEqual(idle('apps'), ['1 target-no-pod']);
  });
});
