import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { HOOKED, LABEL, lock, LOCKS, NOW, ownedBy, pod, report, stamped, UUID, WEB } from './fixtures.ts';

const as = (mode, spec = {}, metadata = {}) => pod({ labels: { [LABEL]: mode }, ...metadata }, spec);
const verdicts = ({ locks }) =>
  locks.map((row) => [row.release, ...row.reasons.map((r) => r.code)].join(' '));
const onNode = lock({ holder: `node-1_${UUID}` });
const named = { annotations: { [LOCKS]: 'web' } };

describe('when a lock is freed', () => {
  const { targets } = parseConfig('targets: [{namespace: apps, selector: {}, election: after-exit}]');
  const cases: [string, any, any, string][] = [
    ['no label', pod(), {}, 'on-expiry not-labelled'],
    ['no label and no install', pod(), { state: 'absent' }, 'on-expiry not-labelled not-installed'],
    ['a label and no install', as('after-exit'), { state: 'absent' }, 'on-expiry not-installed'],
    ['the label true', as('true'), {}, 'on-expiry unknown-mode'],
    ['disabled', as('disabled'), { targets }, 'on-expiry disabled'],
    ['observe', as('observe'), {}, 'on-expiry observe-only'],
    ['after-exit', as('after-exit'), {}, 'after-exit'],
    ['a target', pod(), { targets }, 'after-exit'],
    ['pre-stop', as('pre-stop', HOOKED), {}, 'before-stop'],
    ['a missed injection', as('pre-stop'), {}, 'after-exit not-injected'],
    ['no token', as('pre-stop', { volumes: [] }), {}, 'after-exit no-token'],
    ['a missing fence', as('pre-stop', HOOKED), { fenceMissing: true }, 'after-exit fence-missing'],
    ['an install with no fence', as('pre-stop', HOOKED), { hasFence: false }, 'after-exit not-pre-stop'],
    ['enabled', as('enabled'), {}, 'after-exit'],
    ["the install's namespace", as('pre-stop'), { namespace: 'apps' }, 'after-exit own-namespace'],
    ['no controller', as('pre-stop', HOOKED), { controllerDown: true }, 'on-expiry controller-down'],
    ['other namespaces', as('after-exit'), { namespaces: ['x'] }, 'on-expiry namespace-not-watched'],
    ['other locks', as('after-exit', {}, { annotations: { [LOCKS]: 'x' } }), {}, 'on-expiry not-in-locks'],
  ];
  for (const [name, holder, setup, expected] of cases) {
    it(`with ${name}: ${expected}`, () =>
      assert.deepEqual(verdicts(report([stamped(lock(), holder)], [holder], setup)), [expected]));
  }

  it('is on expiry if the account may not write the lock', () => {
    const result = report([lock()], [as('after-exit')], {}, { reviewed: { denied: [pod().metadata.uid] } });
    assert.deepEqual(verdicts(result), ['on-expiry access-denied']);
  });

  it("is after exit for all of a pod's locks if one is a ConfigMap", () => {
    const locks = [stamped(lock(), pod()), lock({ kind: 'ConfigMap', name: 'old' })];
    assert.deepEqual(verdicts(report(locks, [as('pre-stop', HOOKED)], { configMapLocks: ['apps'] })), [
      'after-exit configmap-lock',
      'after-exit configmap-lock',
    ]);
  });

  it('shows a multilock as one row, which needs configMapLocks', () => {
    const result = report([lock(), lock({ kind: 'ConfigMap' })], [as('after-exit')]);
    assert.deepEqual(verdicts(result), ['on-expiry configmaps-not-watched']);
    assert.deepEqual(result.locks[0].kinds, ['ConfigMap', 'Lease']);
  });

  it('is after exit at best without a stamp, and never beside a rival', () => {
    const holder = as('pre-stop', { ...HOOKED, hostNetwork: true }, named);
    const twin = pod({ name: 'twin' }, { hostNetwork: true });
    assert.deepEqual(verdicts(report([onNode], [holder])), ['after-exit no-stamp']);
    assert.deepEqual(verdicts(report([onNode], [holder, twin])), ['on-expiry rival-pod']);
    assert.deepEqual(verdicts(report([stamped(onNode, holder)], [holder, twin])), [
      'after-exit acts-outside-api',
    ]);
  });

  it('is on expiry beside a namesake in another namespace, as the controller would find', () => {
    const db = (namespace, labels = {}) =>
      pod({ namespace, name: 'db-0', labels, ...ownedBy('StatefulSet', 'db') });
    const pods = [db('apps', { [LABEL]: 'after-exit' }), db('other')];
    assert.deepEqual(verdicts(report([lock({ holder: 'db-0' })], pods)), ['on-expiry rival-pod']);
  });

  it('says how the holder is known', () => {
    const locks = [
      lock(),
      stamped(lock({ name: 'x', holder: UUID }), pod()),
      lock({ name: 'y', holder: UUID }),
    ];
    const rows = report(locks, [as('after-exit')]).locks.map((row) => [
      row.knownBy,
      row.release !== 'on-expiry',
    ]);
    assert.deepEqual(rows, [
      ['name', true],
      ['stamp', true],
      [null, false],
    ]);
  });
});

describe('the handover time', () => {
  const seconds = (holder, durationSeconds) =>
    report([stamped(lock({ durationSeconds }), holder)], [holder]).locks[0].handoverSeconds;
  it('follows the lease duration, the grace period and the mode', () => {
    const grace = { terminationGracePeriodSeconds: 10 };
    assert.deepEqual(seconds(pod({}, grace), 137), { min: 137, max: 147 });
    assert.deepEqual(seconds(as('after-exit', grace), 137), { min: 0, max: 10 });
    assert.deepEqual(seconds(as('pre-stop', HOOKED), 137), { min: 0, max: 2 });
  });
  it('is not made up for a lock with no duration', () => assert.equal(seconds(pod(), undefined), null));
});

describe('the holder', () => {
  const holderOf = (held, pods) => report([held], pods).locks[0].pod;
  const stateful = (namespace, name = 'db-1') => pod({ namespace, name, ...ownedBy('StatefulSet', 'db') });
  const hostPod = (name) => pod({ name }, { hostNetwork: true, containers: [{ name }] });

  it('is found in another namespace by its random name', () => {
    assert.deepEqual(holderOf(lock({ namespace: 'kube-system' }), [pod()]), {
      namespace: 'apps',
      name: WEB,
      guessed: false,
    });
  });
  it('must match in whole', () => {
    assert.equal(holderOf(lock({ holder: 'db-10' }), [stateful('apps')]), null);
  });
  it("is the lock's neighbour among StatefulSet pods of one name", () => {
    assert.equal(
      holderOf(lock({ holder: 'db-1' }), [stateful('other'), stateful('apps')])?.namespace,
      'apps',
    );
    assert.equal(holderOf(lock({ holder: 'db-1' }), [stateful('other'), stateful('third')]), null);
    assert.equal(holderOf(lock({ holder: 'db-1' }), [stateful('other')])?.guessed, true);
  });
  it("is guessed among a node's pods only by a mention of the lock or its writer", () => {
    const pods = [hostPod('kube-proxy'), hostPod('web'), hostPod('manager')];
    assert.deepEqual(holderOf(onNode, pods), { namespace: 'apps', name: 'web', guessed: true });
    assert.equal(holderOf({ ...onNode, name: 'x', writer: 'kube-proxy' }, pods)?.name, 'kube-proxy');
    assert.equal(holderOf({ ...onNode, name: 'x', writer: 'manager' }, pods), null);
    assert.equal(holderOf(onNode, [hostPod('kube-proxy')]), null);
  });
  it('is a live pod rather than a finished one', () => {
    const done = { ...pod({ name: 'done' }, { hostname: 'fixed' }), status: { phase: 'Succeeded' } };
    assert.equal(holderOf(lock({ holder: 'fixed' }), [done, pod({}, { hostname: 'fixed' })])?.name, WEB);
  });
  it('is missing for a reason, and earns no advice', () => {
    const locks = [
      lock({ name: 'a', holder: '' }),
      lock({ name: 'b', holder: 'gone', renewedAt: NOW - 3_600_000 }),
      lock({ name: 'c', holder: UUID }),
      lock({ name: 'd', protection: 'a coordinated election' }),
      { ...onNode, name: 'e' },
    ];
    const result = report(locks, [pod(), hostPod('x'), hostPod('y')]);
    assert.deepEqual(
      result.locks.map((row) => row.reasons[0].code),
      ['lock-free', 'lock-expired', 'no-pod', 'protected-lock', 'several-pods'],
    );
    assert.deepEqual(result.suggestions, []);
  });
});

it('the work for each workload does not grow with the others in its namespace', () => {
  const readsOfOnePod = (length) => {
    const pods = Array.from({ length }, (_, i) =>
      pod({ name: `w${i}`, labels: { app: `w${i}` }, ...ownedBy('DaemonSet', `w${i}`) }),
    );
    const locks = pods.map((each) =>
      stamped(lock({ name: each.metadata.name, holder: each.metadata.name }), each),
    );
    let reads = 0;
    const { metadata } = pods[0];
    Object.defineProperty(pods[0], 'metadata', { get: () => (reads++, metadata) });
    assert.equal(report(locks, pods).targetSuggestions.length, length);
    return reads;
  };
  assert.equal(readsOfOnePod(20), readsOfOnePod(2));
});

describe('a missed injection', () => {
  const missed = (pods, setup = {}) => report([], pods, setup).missedInjection.map(({ name }) => name);
  it('is flagged on a pod that holds no lock', () => assert.deepEqual(missed([as('pre-stop')]), [WEB]));
  it('is not flagged where a restart would not help', () => {
    const leaving = as('pre-stop', {}, { deletionTimestamp: '2026-01-01T12:00:00Z' });
    assert.deepEqual(
      missed([as('pre-stop', HOOKED), as('after-exit'), as('pre-stop', { volumes: [] }), leaving]),
      [],
    );
    for (const setup of [
      { state: 'absent' },
      { preStop: false },
      { namespaces: ['x'] },
      { namespace: 'apps' },
    ]) {
      assert.deepEqual(missed([as('pre-stop')], setup), []);
    }
  });
});
