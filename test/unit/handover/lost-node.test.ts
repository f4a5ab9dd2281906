/** A leader on node-1 of three. It renews at 102 and 104, and then its node is cut off. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { monotonicNow } from '../../../src/cluster/client/clock.ts';
import { at, pod } from '../fixtures.ts';
import { deleted, held, HOLDER, ours, waiter, withSpec } from './fixtures.ts';
import { bidder, replicaInTime } from './replica.ts';

const REPLACED = ['delete', `fence ns/lock=${HOLDER}`, 'release lock'];
const second = () => (Date.now() - at(0)) / 1000;
const leader = (more = {}) => waiter({ mode: 'enabled', ...more });
const on = (nodeName, peer = bidder('next')) => ({ ...peer, spec: { ...peer.spec, nodeName } });

/** `silent` says from when to when each node's kubelet is away. The others renew every 10 s. */
async function cutOff(
  t,
  { first = leader(), silent = { 'node-1': [104] }, nodes = 3, more = [], namespace = 'ns', ...faults } = {},
) {
  const heartbeats = () =>
    Array.from({ length: nodes }, (_, i) => {
      const name = `node-${i + 1}`;
      const [from = Infinity, to = Infinity] = silent[name] ?? [];
      const last = second() < to ? Math.min(second(), from) : second();
      return { metadata: { name, resourceVersion: String(Math.floor((last + i * 3) / 10)) } };
    });
  const moved = (lease) => ({ ...lease, metadata: { ...lease.metadata, namespace } });
  const scene = replicaInTime(t, [first, moved(held()), ...more], { heartbeats, peers: [], ...faults });
  scene.server.inContactSince ??= monotonicNow() - 60_000;
  await scene.look();
  for (const renewed of [102, 104]) {
    await scene.pass(2);
    scene.show(moved(held(String(renewed), { renewed })));
  }
  return scene;
}

async function assertActsAt(scene, seconds, expected) {
  await scene.pass(seconds - 1);
  assert.deepEqual(scene.acts, []);
  await scene.pass(2);
  assert.deepEqual(scene.acts, expected);
}

describe('a leader on a lost node', () => {
  test('is deleted, fenced and released, after two lists of the heartbeats', async (t) => {
    const scene = await cutOff(t);
    await assertActsAt(scene, 17, REPLACED);
    assert.deepEqual(
      scene.reports.filter((each) => each.endsWith('node-lost')),
      ['replaced node-lost', 'released node-lost'],
    );
    assert.equal(scene.server.lists, 2);
  });

  test("steers its own ReplicaSet's next pod, and no other", async (t) => {
    const owned = (uid) => ({
      metadata: { ownerReferences: [{ kind: 'ReplicaSet', name: 'web', uid, controller: true }] },
    });
    const { silences, pass } = await cutOff(t, { first: leader(owned('a')) });
    assert.equal(silences.followsSilentLeader(owned('a'), 'ns'), false);
    await pass(20);
    const asked = [
      [owned('a'), 'ns'],
      [owned('b'), 'ns'],
      [owned('a'), 'other'],
    ];
    assert.deepEqual(
      asked.map((each) => silences.followsSilentLeader(...each)),
      [true, false, false],
    );
  });

  const cases = {
    'with no fence, is deleted and released': [{ fenceMissing: true }, ['delete', 'release lock']],
    'is released if the fence cannot be raised': [{ fenceFault: { reason: 'fence-failed' } }, REPLACED],
    'is replaced if its standby is on the same node': [{ peers: [on('node-1')] }, REPLACED],
  };
  for (const [title, [given, expected]] of Object.entries(cases))
    test(title, async (t) => assertActsAt(await cutOff(t, given), 17, expected));

  for (const [title, namespace, annotations, isDeleted] of [
    ["keeps its pod if its only Lease is in a stranger's namespace", 'other', {}, false],
    ['unless `locks` names that', 'other', ours({ locks: 'other/lock' }), true],
    ['or it is kube-system', 'kube-system', {}, true],
  ]) {
    test(title, async (t) => {
      const { pass, acts, reports } = await cutOff(t, {
        first: leader({ metadata: { annotations } }),
        namespace,
      });
      await pass(20);
      assert.deepEqual([acts.includes('delete'), acts.includes('release lock')], [isDeleted, isDeleted]);
      assert.equal(reports.includes('not-replaced lock-elsewhere'), !isDeleted);
    });
  }

  test('waits for 60 s of unbroken contact', async (t) => {
    const scene = await cutOff(t);
    scene.server.inContactSince = undefined;
    await scene.pass(20);
    scene.server.inContactSince = monotonicNow();
    await assertActsAt(scene, 60, REPLACED);
  });

  test('that was being deleted already gets its own grace period', async (t) => {
    const scene = await cutOff(t, { first: leader({ metadata: deleted() }) });
    await assertActsAt(scene, 49, REPLACED.slice(1));
  });

  test('is replaced once in five minutes for a workload', async (t) => {
    const silent = { 'node-1': [104], 'node-2': [125] };
    const scene = await cutOff(t, { silent, nodes: 5 });
    await scene.pass(21);
    const next = on('node-2', pod({ name: 'web-next', metadata: { labels: ours({ election: 'enabled' }) } }));
    const lease = withSpec(held('200', { renewed: 125 }), { holderIdentity: 'next' });
    lease.metadata.annotations = ours({ holder: `uid-web-next/${lease.spec.acquireTime}/next` });
    scene.acts.length = 0;
    [next, lease].forEach(scene.show);
    scene.cache.leaders.set('uid-web-next', {
      metadata: {},
      spec: { pod: {}, locks: [lease.metadata].map((each) => ({ ...each, kind: 'Lease' })) },
    });
    await scene.pass(294);
    assert.deepEqual(scene.acts, []);
    await scene.pass(4);
    assert.equal(scene.acts[0], 'delete');
  });
});

describe('nothing is done', () => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const statefulSet = { ownerReferences: [{ kind: 'StatefulSet', name: 'web', controller: true }] };
  const cases = {
    'for a leader that hangs on a healthy node': { silent: {} },
    'if the node comes back between the two lists': { silent: { 'node-1': [104, 118] } },
    'if most nodes are silent': { silent: { 'node-1': [104], 'node-2': [104] } },
    'in a cluster of one node': { nodes: 1 },
    'if the node has no heartbeat at all': { first: leader({ spec: { nodeName: 'virtual' } }) },
    'if the heartbeats cannot be listed': { heartbeats: () => Promise.reject(new Error('forbidden')) },
    'with replacePods: false': { config: 'replacePods: false' },
    'with no webhook, and so no right to delete': { config: 'preStop: { enabled: false }' },
    // No fence could stop these pods' resent writes.
    'if it has a standby elsewhere': { peers: [on('node-2')] },
    'if it does not wait': { first: waiter({ mode: 'after-exit', flags: [] }) },
    'if it has a volume': { first: leader({ spec: { volumes } }) },
    'if it tolerates that for ever': { first: leader({ spec: { tolerations: [{ operator: 'Exists' }] } }) },
    "if it is a StatefulSet's": { first: leader({ metadata: statefulSet }) },
    'in observe': { first: waiter({ mode: 'observe' }) },
    'with on-crash: keep': { first: leader({ metadata: { annotations: ours({ 'on-crash': 'keep' }) } }) },
  };
  for (const [title, given] of Object.entries(cases)) {
    test(title, async (t) => {
      const { pass, acts, server } = await cutOff(t, given);
      await pass(60);
      assert.deepEqual(acts, []);
      assert.ok(server.lists <= 7, `${server.lists} lists`);
    });
  }

  test('if most nodes are silent, and one renewed just after an earlier list', async (t) => {
    const { pass, acts, silences, server } = await cutOff(t, {
      silent: { 'node-1': [104], 'node-2': [107] },
    });
    await silences.listHeartbeats();
    await pass(60);
    assert.deepEqual(acts, []);
    assert.ok(server.lists > 2);
  });

  test('while the leader renews another lock', async (t) => {
    const { pass, show, acts } = await cutOff(t, { more: [held('6', { name: 'other' })] });
    for (let renewed = 106; renewed < 150; renewed += 2) {
      show(held(String(renewed), { name: 'other', renewed }));
      await pass(2);
    }
    assert.deepEqual(acts, []);
  });

  test('if the leader has renewed, and the cache has missed it', async (t) => {
    const { pass, store, acts } = await cutOff(t);
    await pass(15);
    store(held('119', { renewed: 119 }));
    await pass(10);
    assert.deepEqual(acts, []);
  });
});
