import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { renderStatus } from '../../../../src/cli/status/output/terminal.ts';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import {
  defined,
  historyOf,
  LABEL,
  lock,
  LOCKS,
  NOW,
  ownedBy,
  pod,
  report,
  stamped,
  waiter,
  WEB,
} from './fixtures.ts';

const CONTAINER = 'lease-handoff.io/container';
const as = (mode, annotations = {}, spec = {}) => pod({ labels: { [LABEL]: mode }, annotations }, spec);
const textOf = (found) => stripVTControlCharacters(renderStatus(found, Infinity));

describe('the endings that are not covered', () => {
  const beside = (name, image?) => ({ containers: [...pod().spec.containers, { name, image }] });
  const standby = (nodeName) => pod({ name: 'standby' }, { nodeName });
  const pending = { ...standby(undefined), status: { phase: 'Pending' } };
  const containerStatuses = [{ name: 'app', restartCount: 9, state: { waiting: {} } }];
  const crashing = { ...standby('node-2'), status: { phase: 'Running', containerStatuses } };
  const CRASH = ['crash container-running', 'outage container-running'];
  const KEPT = ['crash', 'outage', 'lost-node'].map((ending) => `${ending} on-crash-keep`);
  const cases: [string, any[], string[], object?, object?][] = [
    ['enabled', [as('enabled')], []],
    ['pre-stop with a wait', [waiter(90)], []],
    ['after-exit', [as('after-exit')], ['lost-node not-waiting']],
    ['a standby on the same node', [as('after-exit'), standby('node-1')], ['lost-node not-waiting']],
    ['a standby on another node', [as('after-exit'), standby('node-2')], []],
    ['a peer that no node takes', [as('enabled'), pending], ['lost-node no-successor']],
    ['a peer that keeps crashing', [as('enabled'), crashing], ['lost-node no-successor']],
    [
      'a lock that does not say when it was renewed',
      [as('enabled')],
      ['rollout', 'crash', 'outage', 'lost-node'].map((ending) => `${ending} no-times`),
      {},
      { renewedAt: undefined },
    ],
    ['replacePods off', [as('enabled')], ['lost-node replace-pods-off'], { replacePods: false }],
    [
      'a volume',
      [as('enabled', {}, { volumes: [{ name: 'data', persistentVolumeClaim: {} }] })],
      ['lost-node volume-attached'],
    ],
    [
      'a lock that no label gets a stamp',
      [as('after-exit')],
      ['lost-node configmap-lock'],
      { configMapLocks: ['apps'] },
      { kind: 'ConfigMap', stamp: undefined },
    ],
    [
      'a lock in another namespace',
      [as('enabled')],
      ['lost-node lock-elsewhere'],
      {},
      { namespace: 'other' },
    ],
    ['such a lock in `locks`', [as('enabled', { [LOCKS]: 'other/web' })], [], {}, { namespace: 'other' }],
    ['a lock in kube-system', [as('enabled')], [], {}, { namespace: 'kube-system' }],
    ['no stamp', [as('enabled')], ['lost-node no-stamp'], {}, { stamp: undefined }],
    [
      'a lease of 1 s',
      [as('enabled')],
      ['outage no-expiry', 'lost-node no-expiry'],
      {},
      { durationSeconds: 1 },
    ],
    ['on-crash: keep', [as('enabled', { 'lease-handoff.io/on-crash': 'keep' })], KEPT],
    ['a well-known proxy', [as('enabled', {}, beside('proxy', 'quay.io/brancz/kube-rbac-proxy:v1'))], []],
    ['another sidecar', [as('enabled', {}, beside('worker'))], CRASH],
    ['container, with enabled', [as('enabled', { [CONTAINER]: 'app' }, beside('worker'))], []],
    [
      'container, in another mode',
      [as('after-exit', { [CONTAINER]: 'app' }, beside('worker')), standby('node-2')],
      CRASH,
    ],
    ['name@container', [as('after-exit', { [LOCKS]: 'web@app' }, beside('worker')), standby('node-2')], []],
    ['a container that the pod lacks', [as('enabled', { [LOCKS]: 'web@ap' }, beside('worker'))], CRASH],
    [
      'no label, and a sidecar',
      [pod({}, beside('worker'))],
      ['rollout not-labelled', ...CRASH, 'lost-node not-labelled'],
    ],
  ];
  for (const [name, pods, expected, setup = {}, fields = {}] of cases) {
    it(`with ${name}`, () => {
      const [{ covered, uncovered }] = report(
        [{ ...stamped(lock(), pods[0]), ...fields }],
        pods,
        setup,
      ).locks;
      assert.deepEqual(
        [covered, uncovered.map(({ ending, code }) => `${ending} ${code}`)],
        [expected.length === 0, expected],
      );
    });
  }

  it("count a static pod's copy on another node as its standby", () => {
    const mirror = { annotations: { 'kubernetes.io/config.mirror': 'x' }, ownerReferences: [] };
    const on = (nodeName) => pod({ name: `planner-${nodeName}`, ...mirror }, { nodeName, hostNetwork: true });
    const { targets } = parseConfig(
      'targets: [{namespace: apps, selector: {}, election: after-exit, static: true, locks: web}]',
    );
    const coveredWith = (...pods) => report([lock({ holder: 'a' })], pods, { targets }).locks[0].covered;
    assert.deepEqual([coveredWith(on('a')), coveredWith(on('a'), on('b'))], [false, true]);
  });

  it('are named, with the fix', () => {
    const holder = pod({ labels: { [LABEL]: 'enabled' }, ...ownedBy('StatefulSet', 'web') });
    assert.match(
      textOf(report([stamped(lock(), holder)], [holder])),
      /‼ except lost node$[^]*Not covered: lost node\..*\[not-replica-set] Fix: run a standby on another node/m,
    );
  });
});

describe('nobody leads', () => {
  const OLD = { writtenAt: NOW - 1_800_000 };
  const next = (annotations = {}) =>
    pod({ name: 'web-7d4b9c6f5-bbbbb', labels: { [LABEL]: 'enabled' }, annotations });
  const freed = lock({ ...OLD, holder: '', lastHolder: WEB, durationSeconds: 1 });
  const other = lock({ name: 'x', holder: next().metadata.name });
  const cases: [string, any[], any[], boolean][] = [
    ['a leader that stopped renewing', [lock(OLD)], [as('enabled')], true],
    ['one in observe mode', [lock(OLD)], [as('observe')], true],
    ['one of its two locks', [lock(OLD), lock({ name: 'x' })], [as('enabled')], true],
    ['a lock that a standby may yet take', [lock({ writtenAt: NOW - 70_000 })], [as('enabled')], false],
    ['a pod that is not enrolled', [lock(OLD)], [pod()], false],
    ['a lock that `locks` leaves out', [lock(OLD)], [as('enabled', { [LOCKS]: 'x' })], false],
    ['an expired lock whose pod is gone', [lock(OLD)], [next()], true],
    ['a freed lock', [freed], [next()], true],
    ['a workload with no pod and no label', [freed], [], false],
    ['a lock that was renamed', [freed, other], [next()], false],
    ['a freed lock that `locks` names beside a held one', [freed, other], [next({ [LOCKS]: 'web,x' })], true],
  ];
  for (const [name, locks, pods, expected] of cases) {
    it(`is ${expected ? '' : 'not '}said of ${name}`, () => {
      const found = report(locks, pods, {}, { definitions: [defined()] });
      const [{ leaderlessSeconds, reasons }] = found.locks;
      assert.deepEqual(
        [leaderlessSeconds, reasons[0]?.code === 'stalled'],
        [expected ? 1800 : null, expected],
      );
      assert.equal(/^apps\/web +deployment\/web .*× nobody has led for 30m$/m.test(textOf(found)), expected);
    });
  }
  it('is said of a workload whose pods are all refused, but not of one that wants none', () => {
    const template = { metadata: { labels: { [LABEL]: 'enabled' } } };
    const silence = (replicas) =>
      report([freed], [], {}, { definitions: [defined({ replicas, template })] }).locks[0].leaderlessSeconds;
    assert.deepEqual([silence(1), silence(0)], [1800, null]);
  });
  it('is not covered, although each ending would be', () => {
    const [{ covered, uncovered }] = report([stamped(lock(OLD), pod())], [as('enabled')]).locks;
    assert.deepEqual([covered, uncovered], [false, []]);
  });
  it('is known from the history where no stamp names the last holder', () => {
    const found = report([lock({ ...OLD, holder: '' })], [next()], {}, { histories: [historyOf({})] });
    assert.equal(found.locks[0].leaderlessSeconds, 1800);
  });
});

describe('the wake rule', () => {
  const node = lock({
    namespace: 'elsewhere',
    name: 'node-a',
    holder: 'nm',
    protection: 'a medik8s node Lease',
  });
  it('is suggested once for the namespace of the node Leases, until it is installed', () => {
    const found = report([node, { ...node, name: 'node-b' }], []);
    const rules = /^ +- leases: elsewhere.*\n.*\n.*/m.exec(textOf(found))[0];
    const { wake } = parseConfig(`wake:\n${rules}`);
    assert.deepEqual([wake.length, report([node], [], { wake }).wakeSuggestions], [1, []]);
  });
  it("is suggested for the operator's own Lease, but not for its siblings'", () => {
    const rulesFor = (name) =>
      report([lock({ name: '135b1886.medik8s.io' })], [pod(ownedBy('ReplicaSet', `${name}-7d4b9c6f5`))])
        .wakeSuggestions;
    assert.equal(rulesFor('node-maintenance-operator')[0].leases, 'medik8s-leases/node-*');
    assert.deepEqual(rulesFor('node-healthcheck'), []);
  });
});
