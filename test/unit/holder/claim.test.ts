import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { identify, identifyStamped } from '../../../src/model/locks/identity.ts';
import { claim, lock, pod, settings, stamp, stampedBy, THE_LOCK, UUID, whose } from '../fixtures.ts';

describe('a holder string', () => {
  const stateful = pod({ name: 'web-1', owner: 'StatefulSet', spec: { hostname: 'web-1' } });
  const indexed = { annotations: { 'batch.kubernetes.io/job-completion-index': '0' } };
  const long = 'a'.repeat(62);
  const fromNodeName = [
    { name: 'app', env: [{ name: 'N', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }] },
  ];

  for (const [holder, subject, expected] of [
    [`web-abc12_${UUID}`, pod(), 'random, once'],
    ['web-abc12', pod(), 'random, recurs'],
    ['web-abc12-external-cert-manager-controller', pod(), 'random, recurs'],
    ['elector-web-abc12-7', pod(), 'random, recurs'],
    [`web-abc12_${UUID}`, pod({ metadata: { uid: UUID } }), 'random, recurs'],
    ['ebs-csi-abc12', pod({ name: 'ebs.csi-abc12' }), 'random, recurs'],
    ['web-abc12', pod({ owner: 'Job' }), 'random, recurs'],
    ['web-abc12', pod({ owner: 'Job', metadata: indexed }), 'stable, recurs'],
    ['web-abc12', pod({ owner: null, metadata: { generateName: 'web-' } }), 'stable, recurs'],
    ['web-1', stateful, 'stable, recurs'],
    ['elector-web-1-12345678901', stateful, undefined],
    ['web-10', stateful, undefined],
    [`web-10_${UUID}`, stateful, undefined],
    ['web-1_x', stateful, undefined],
    ['my-web-1', stateful, undefined],
    [`web-1_${UUID}-x`, stateful, undefined],
    ['web-1-external-cert-manager-controller-x', stateful, undefined],
    ['my-elector-web-1-7', stateful, undefined],
    ['elector-web-1-4711', stateful, 'stable, recurs'],
    ['db-a-0', pod({ name: 'db.a-0', owner: 'StatefulSet' }), 'shared, recurs'],
    ['db-a', pod({ spec: { hostnameOverride: 'db.a' } }), 'shared, recurs'],
    ['web-abc12', pod({ owner: 'DaemonSet' }), 'random, recurs'],
    ['', stateful, undefined],
    [`node-1_${UUID}`, pod({ spec: { hostNetwork: true } }), 'shared, once'],
    ['node-1', pod({ spec: { containers: fromNodeName } }), 'shared, recurs'],
    ['node-1', pod({ spec: { containers: [{ name: 'proxy' }, ...fromNodeName] } }), 'shared, recurs'],
    ['node-1', pod({ spec: { containers: [{ name: 'app', env: [{ name: 'N', value: 'x' }] }] } }), undefined],
    ['node-1', pod(), undefined],
    ['db', pod({ spec: { hostname: 'db' } }), 'shared, recurs'],
    ['db', pod({ spec: { hostname: 'x', hostnameOverride: 'db' } }), 'shared, recurs'],
    [`b-${long.slice(3)}`, pod({ name: `b-${long.slice(3)}--abc12` }), 'shared, recurs'],
    [long, pod({ name: `${long}-abc12` }), 'shared, recurs'],
  ]) {
    test(`${holder || 'empty'}, of ${subject.metadata.name}: ${expected ?? 'not its own'}`, () => {
      const identity = identify(holder, subject);
      assert.equal(identity && `${identity.uniqueness}, ${identity.recurs ? 'recurs' : 'once'}`, expected);
    });
  }
});

describe('a stamped holder string', () => {
  const onHost = pod({ spec: { hostNetwork: true, nodeName: 'gke-pool-1a2b3c4d-x7q' } });
  const node = onHost.spec.nodeName;
  for (const [holder, subject, expected] of [
    [UUID, pod(), 'random, may recur'],
    ['1767225600123-4821-disk-example-test', pod(), 'random, may recur'],
    [`${node}-q7w4n8m2zt`, onHost, 'random, may recur'],
    [`${node}-bcdfghjklm`, onHost, 'random, may recur'],
    [`${node}_${UUID}`, onHost, 'random, once'],
    ['agent-leader-web-abc12', pod(), 'random, recurs'],
    [UUID, pod({ metadata: { uid: UUID } }), 'random, recurs'],
    [`shipper-leader-${node}`, onHost, 'shared, recurs'],
    ['leader-web-1', pod({ name: 'web-1', owner: 'StatefulSet' }), 'stable, recurs'],
    ['leader-web-10', pod({ name: 'web-1', owner: 'StatefulSet' }), 'shared, recurs'],
    ['controller-manager', pod(), 'shared, recurs'],
    ['leader-web-db', pod({ name: 'web', spec: { hostname: 'web-db' } }), 'shared, recurs'],
    ['aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa', pod(), 'random, may recur'],
    ['a1bee2cee', pod(), 'random, may recur'],
    // A constant that passed for random would be freed with no search for the replicas that share it.
    ...[
      'prod1234567890',
      '1234567890east',
      '20300101',
      'k8s2b',
      'a-aaaa-aaaa-aaaa-aaaaaaaaaaaa',
      'aaaaaaaa-aaaa-aaaaaaaaaaaa',
      'aaaaaaaa-a-a-a-aaaaaaaaaaaa',
      'aaaaaaaa-aaaa-aaaa-aaaa-a',
    ].map((constant) => [constant, pod(), 'shared, recurs']),
    ['10.244.0.17', pod(), 'shared, recurs'],
  ]) {
    test(`${holder}: ${expected}`, () => {
      const { uniqueness, recurs, mayRecur } = identifyStamped(holder, subject);
      assert.equal(`${uniqueness}, ${recurs ? 'recurs' : mayRecur ? 'may recur' : 'once'}`, expected);
    });
  }
});

describe('a lock counts as the pod’s', () => {
  const judge = (subject, locks, asks, visible = ['Lease', 'ConfigMap']) => {
    const result = whose(locks, [{ pod: subject, settings: settings(asks) }], { visible });
    return result.finding?.reason ?? result.claim.obstacle?.reason ?? 'yes';
  };
  const bare = pod({ owner: null });

  test('in another namespace, only under a random name or if named', () => {
    const far = [lock({ namespace: 'other' })];
    assert.equal(judge(pod(), far), 'yes');
    assert.equal(judge(bare, far), 'other-namespace');
    assert.equal(judge(bare, far, { locks: THE_LOCK }), 'not-in-locks');
    assert.equal(judge(bare, far, { locks: [{ ...THE_LOCK[0], namespace: 'other' }] }), 'yes');
  });

  test('under a shared name, only if named', () => {
    const [onHost, held] = [pod({ spec: { hostNetwork: true } }), [lock({ holder: 'node-1' })]];
    assert.equal(judge(onHost, held), 'shared-name');
    assert.equal(judge(onHost, held, { locks: [{ kind: 'Lease', name: '*' }] }), 'shared-name');
    assert.equal(judge(onHost, held, { locks: THE_LOCK }), 'yes');
  });

  test('never if it is protected, even when named', () => {
    assert.equal(
      judge(pod(), [lock({ protection: 'a node heartbeat' })], { locks: THE_LOCK }),
      'protected-lock',
    );
  });

  test('not if an earlier pod of that name wrote it', () => {
    const successor = pod({ owner: 'StatefulSet', status: { startTime: stamp(50) } });
    assert.equal(judge(successor, [lock()]), 'earlier-pod');
    assert.equal(judge(successor, [lock({ holder: 'web-abc12', renewed: 40 })]), 'earlier-pod');
    assert.equal(judge(successor, [lock({ holder: 'web-abc12', renewed: 60 })]), 'yes');
  });

  test('with both halves of a multilock, or neither', () => {
    const half = (holder) => lock({ kind: 'ConfigMap', holder });
    assert.equal(judge(pod(), [lock(), half(lock().holder)], { locks: THE_LOCK }), 'yes');
    assert.equal(judge(pod(), [lock(), half('')]), 'yes');
    assert.equal(judge(pod(), [lock(), half('other')]), 'halves-differ');
    const both = [...THE_LOCK, { kind: 'ConfigMap', name: 'lock' }];
    assert.equal(judge(pod(), [lock()], { locks: both }, ['Lease']), 'half-unreadable');
    const endpoints = [...THE_LOCK, { kind: 'Endpoints', name: 'lock' }];
    assert.equal(judge(pod(), [lock()], { locks: endpoints }), 'half-unreadable');
  });

  test('by its stamp, whatever the holder string, but only within `locks`', () => {
    const onHost = pod({ spec: { hostNetwork: true } });
    for (const holder of [UUID, 'node-1', 'anything']) {
      assert.equal(judge(onHost, [lock({ holder, namespace: 'far', ...stampedBy(onHost) })]), 'yes');
    }
    assert.equal(
      judge(pod(), [lock({ name: 'other', ...stampedBy(pod()) })], { locks: THE_LOCK }),
      'not-in-locks',
    );
  });

  test("not by its name against another pod's stamp, nor under a shared one", () => {
    assert.equal(judge(pod(), [lock(stampedBy(pod({ name: 'other' })))]), 'no-pod');
    assert.equal(judge(pod(), [lock({ stamp: { type: 'shared', writer: 'x', since: 0 } })]), 'shared-holder');
  });

  test('not if one half of a multilock has a shared stamp', () => {
    const shared = lock({ stamp: { type: 'shared', writer: 'x', since: 0 } });
    assert.equal(judge(pod(), [shared, lock({ kind: 'ConfigMap' })]), 'shared-holder');
  });

  test('with just those halves that name its holder', () => {
    const kinds = (holder) =>
      claim(pod(), [lock(), lock({ kind: 'ConfigMap', holder })]).locks.map(({ kind }) => kind);
    assert.deepEqual(kinds(lock().holder), ['Lease', 'ConfigMap']);
    assert.deepEqual(kinds(''), ['Lease']);
  });

  test('not if its service account may not write it', () => {
    const result = whose([lock(stampedBy(pod()))], [{ pod: pod(), settings: settings() }], {
      mayWrite: () => false,
    });
    assert.deepEqual(result.finding, { reason: 'access-denied', detail: 'default' });
  });

  test('by its name alone if the writer is no pod', () => {
    const stamp = { type: 'not-a-pod', writer: 'not-a-pod' };
    assert.equal(judge(pod(), [lock({ stamp })]), 'yes');
    assert.equal(judge(pod(), [lock({ stamp, holder: UUID })]), 'no-pod');
  });

  test('not if it wrote its name into a heartbeat that is older than itself', () => {
    const late = pod({ status: { startTime: stamp(50) } });
    assert.equal(judge(late, [lock({ holder: 'web-abc12' })]), 'protected-lock');
    assert.equal(judge(late, [lock({ holder: 'web-abc12', ...stampedBy(late) })]), 'protected-lock');
  });
});
