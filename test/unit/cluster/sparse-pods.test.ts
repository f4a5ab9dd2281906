/** A target with no selector, in a whole controller. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PodCache } from '../../../src/cluster/cache/pods.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { exited, world } from '../controller/world.ts';
import { DELETING, pod, UUID } from '../fixtures.ts';

const everywhere = (election = 'after-exit') => JSON.stringify({ targets: [{ namespace: '*', election }] });

/** A pod of the ReplicaSet that its name begins with. */
function replica(name, { metadata, ...more }: any = {}) {
  const ownerReferences = [{ kind: 'ReplicaSet', name: name.split('-')[0], controller: true }];
  return pod({ name, metadata: { ownerReferences, ...metadata }, ...more });
}
const [leader, standby] = [replica('web-abc12'), replica('web-def34')];
const LEADERLESS = 'lease_handoff_workload_leaderless_locks';
const HOLDER = `web-abc12_${UUID}`;
const bystanders = ['db-abc12', 'db-def34', 'mail-abc12'].map((name) => replica(name));
const ended = (of, second) => exited({ ...of, metadata: { ...of.metadata, ...DELETING } }, second);

async function start(t, options = {}) {
  const accept = t.mock.method(PodCache.prototype, 'accept');
  const w = await world(t, { config: everywhere(), pods: [...bystanders, standby, leader], ...options });
  const all = () => accept.mock.calls[0].this.all();
  const cached = () =>
    all()
      .map((known) => known.pod.metadata.name)
      .sort();
  return { ...w, cached, gone: () => all().filter(({ goneAt }) => goneAt !== undefined) };
}

test('only a leader and its peers are cached, and its lock is freed at its exit', async (t) => {
  const w = await start(t);
  assert.deepEqual(w.cached(), []);
  await w.pass(6, () => w.write(HOLDER, { by: leader }));
  assert.deepEqual(w.cached(), ['web-abc12', 'web-def34']);
  w.put('pods', ended(leader, 27), 'DELETED');
  await w.pass(8);
  assert.equal(w.lease().spec.holderIdentity, '');
});

test('a replica that starts finds the leaders in its list', async (t) => {
  const w = await start(t, { pods: [leader] });
  await w.pass(6, () => w.write(HOLDER, { by: leader }));
  w.calls.length = 0;
  await w.addReplica();
  assert.ok(!w.calls.includes('get pods'));
  assert.ok(w.leader(leader));
});

test('and does so even if the list of Leases is the slower', async (t) => {
  let isSlow = false;
  const refuse = (verb, resource) => {
    if (isSlow && verb === 'list' && resource === 'leases') throw new ApiError(503, 'not yet');
  };
  const w = await start(t, { pods: [leader], refuse });
  await w.pass(6, () => w.write(HOLDER, { by: leader }));
  [w.calls.length, isSlow] = [0, true];
  const added = w.addReplica();
  await w.step(0);
  isSlow = false;
  await Promise.all([added, w.step(1)]);
  assert.ok(!w.calls.includes('get pods'));
});

test('it is said for as long as it lasts that nobody takes a freed lock', async (t) => {
  const w = await start(t);
  await w.pass(6, () => w.write(HOLDER, { by: leader }));
  w.put('pods', ended(leader, 27), 'DELETED');
  await w.pass(700);
  assert.deepEqual([w.cached(), await w.metric(LEADERLESS)], [['web-def34'], 1]);
});

test('the last status counts of a pod that was gone before its lock was seen', async (t) => {
  const w = await start(t);
  await w.pass(2);
  w.put('pods', ended(leader, 24), 'DELETED');
  await w.step(0);
  await w.write(HOLDER, { by: leader });
  await w.pass(10);
  assert.equal(w.lease().spec.holderIdentity, '');
});

test('a holder string that names no pod is traced by its stamp', async (t) => {
  const w = await start(t);
  await w.pass(20, () => w.write(UUID, { by: standby }));
  assert.equal(w.leader(standby).locks[0].knownBy, 'stamp');
});

test('in observe mode such a holder brings in no pod', async (t) => {
  const w = await start(t, { config: everywhere('observe') });
  await w.pass(20, () => w.write(UUID, { by: standby }));
  assert.deepEqual(w.cached(), []);
});

test('a workload that no longer leads is dropped, and never looks deleted', async (t) => {
  const w = await start(t);
  await w.pass(6, () => w.write(HOLDER, { by: leader }));
  w.put('leases', w.lease(), 'DELETED');
  await w.pass(620, async () => assert.deepEqual(w.gone(), []));
  assert.deepEqual(w.cached(), []);
});

// No search by the API finds this rival, which is in another namespace and has the name only as its host's.
const first = pod({ name: 'db-0', owner: 'StatefulSet' });
const namesake = replica('other-abc12', { metadata: { namespace: 'far' }, spec: { hostname: 'db-0' } });
const failRead = (_verb, _resource, { path }: any = {}) => {
  if (path?.endsWith('/pods/other-abc12')) throw new ApiError(503, 'not now');
};

for (const [what, { before, refuse, isFreed = false }] of Object.entries<any>({
  runs: {},
  'cannot be read': { refuse: failRead },
  'was deleted by force a moment ago': { before: (w) => w.put('pods', namesake, 'DELETED') },
  'has ended': { before: (w) => w.put('pods', ended(namesake, 19), 'DELETED'), isFreed: true },
})) {
  test(`a lock is ${isFreed ? 'freed' : 'kept'} if a namesake that was not cached ${what}`, async (t) => {
    const w = await start(t, { pods: [first, namesake], refuse });
    before?.(w);
    await w.pass(6, () => w.write('db-0', { by: first }));
    w.put('pods', ended(first, 27));
    await w.pass(20);
    assert.equal(w.lease().spec.holderIdentity, isFreed ? '' : 'db-0');
  });
}

test('a namesake that no target selects any more is not taken for one that has just gone', async (t) => {
  const targets = [{ namespace: 'n*' }, { namespaceSelector: { matchLabels: { fleet: 'a' } } }];
  const config = JSON.stringify({ targets: targets.map((each) => ({ ...each, election: 'after-exit' })) });
  const w = await start(t, { config, pods: [first, namesake] });
  for (const labels of [{ fleet: 'a' }, {}]) {
    w.put('namespaces', { metadata: { name: 'far', labels } });
    await w.pass(2);
  }
  w.put('pods', ended(namesake, 23), 'DELETED');
  await w.pass(6, () => w.write('db-0', { by: first }));
  w.put('pods', ended(first, 31));
  await w.pass(20);
  assert.equal(w.lease().spec.holderIdentity, '');
});
