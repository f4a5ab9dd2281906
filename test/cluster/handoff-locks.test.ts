import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertReleasedBeforeSigterm,
  deletePod,
  holderOf,
  labTest,
  LEAVING,
  marksOn,
  path,
  sleep,
  signalContainer,
  until,
} from '../lab/index.ts';

const LEASES = { apiGroups: ['coordination.k8s.io'], resources: ['leases'] };
// RBAC cannot limit `create` to a name.
const ONLY_LOCK = [
  { ...LEASES, verbs: ['create'] },
  { ...LEASES, verbs: ['get', 'update'], resourceNames: ['lock'] },
];

/** The standby comes second, so that one pod has all the locks. */
async function assertHandsOver({ deploy, history }, options, locks = ['lock']) {
  const web = await deploy({ mode: 'pre-stop', replicas: 1, drain: 5, ...options });
  const { leader } = await web.settled();
  await web.recorded(leader, locks.length);
  await web.stamped(leader);
  await web.scale(2);
  await web.ready();
  await deletePod(leader);

  for (const lock of locks) await assertReleasedBeforeSigterm(history, leader, lock);
  for (const lock of locks) await web.successor(leader, lock);
  await web.gone(leader);
  await history.assertOneWriter();
}

/** The controller decides on all of a pod's locks at its exit. This gives a wrong decision time to show. */
async function afterTheExit(history, web, pod) {
  await web.gone(pod);
  await sleep(3000);
  await history.catchUp('leases');
}

describe('which locks are handed over', { concurrency: 4 }, () => {
  labTest('the fence is lifted after the pod, and spares its namesake', async ({ deploy, history }) => {
    const web = await deploy({ kind: 'StatefulSet', mode: 'pre-stop', drain: 1 });
    const { leader, standbys } = await web.settled();
    // Without a standby the pod would not be fenced. This one is paused, so that the namesake comes first.
    await signalContainer(standbys[0], 'STOP');
    await deletePod(leader);
    await assertReleasedBeforeSigterm(history, leader);

    const next = await web.successor(leader);
    assert.equal(next.metadata.name, leader.metadata.name);
    const first = await until('its first write', () => history.logged(next, 'write-accepted')[0]);
    await until('the entry to be lifted', () => !history.fenceEntry(leader));

    const fenced = history.fenced(leader);
    const lifted = history
      .changes('fences')
      .find(({ revision, object }) => revision > fenced.revision && !object.pods?.[leader.metadata.uid]);
    const gone = history.changes('pods').find(({ type }) => type === 'DELETED');
    assert.ok(
      Number(first.fields.revision) < lifted.revision,
      'The namesake wrote only once the fence was lifted',
    );
    assert.ok(lifted.at - gone.at > 10_000, 'The API server may still have accepted the old token');
    assert.deepEqual(history.logged(next, 'write-refused'), []);
    assert.equal(history.leaderRecord(leader), undefined);
    await history.assertOneWriter();
  });

  labTest('a Role with only get, create and update on one Lease', (scene) =>
    assertHandsOver(scene, { rules: ONLY_LOCK }),
  );

  labTest('a Lease in another namespace', async (scene) =>
    assertHandsOver(scene, { locks: [`${await scene.addNamespace()}/lock`] }),
  );

  labTest('several Leases of one pod', (scene) => {
    const locks = ['a', 'b', 'c'];
    return assertHandsOver(scene, { locks, flags: { 'write-every': '500ms' } }, locks);
  });

  for (const mode of ['pre-stop', 'after-exit']) {
    labTest(`${mode}: web-1 never frees the lock of web-10`, async ({ deploy, history }) => {
      const pod = { kind: 'Pod', drain: 1, flags: { identity: '{pod}' } } as const;
      const ten = await deploy({ ...pod, name: 'web-10', locks: ['theirs'] });
      await ten.settled();
      const one = await deploy({ ...pod, name: 'web-1', mode, locks: ['own', 'theirs'] });
      const { leader } = await one.settled();
      await deletePod(leader);

      await until('its own lock to be freed', () => history.releases('own')[0]);
      await afterTheExit(history, one, leader);
      assert.deepEqual(history.releases('theirs'), []);
      assert.deepEqual(marksOn(history, 'theirs'), []);
      await history.assertOneWriter();
    });

    labTest(
      `${mode}: a pod never frees a lock that it may not write`,
      async ({ deploy, history, namespace }) => {
        const web = await deploy({ kind: 'Pod', mode, drain: 1, rules: ONLY_LOCK });
        const { leader } = await web.settled();
        // A copy, so that nothing but the right to write tells the two apart.
        const { spec } = history.lease();
        const metadata = { namespace, name: 'forbidden' };
        const forbidden = await api.create({
          apiVersion: 'coordination.k8s.io/v1',
          kind: 'Lease',
          metadata,
          spec,
        });
        await sleep(2000);
        await deletePod(leader);

        await until('its own lock to be freed', () => history.releases()[0]);
        await afterTheExit(history, web, leader);
        assert.equal(history.lease('forbidden').metadata.resourceVersion, forbidden.metadata.resourceVersion);
        const records = [
          ...history.changes('leaders').map(({ object }) => object.spec),
          history.fenceEntry(leader),
        ];
        assert.doesNotMatch(JSON.stringify(records), /forbidden/);
      },
    );
  }

  labTest(
    'a mark on a pod that is not being deleted fences nobody',
    async ({ deploy, history, namespace }) => {
      const web = await deploy({ kind: 'Pod', mode: 'pre-stop' });
      const { leader } = await web.settled();
      const holder = holderOf(history.lease());
      const mark = `${leader.metadata.uid}/${new Date(Date.now() + 1500).toISOString()}`;
      await api.patch(path('leases', namespace, 'lock'), { metadata: { annotations: { [LEAVING]: mark } } });

      await until('the mark to be seen', () => marksOn(history)[0]);
      await until('the controller to remove it', () => !history.lease().metadata.annotations?.[LEAVING]);
      await web.leader();
      await history.catchUp('fences');
      assert.equal(history.fenced(leader), undefined);
      assert.equal(holderOf(history.lease()), holder);
      assert.deepEqual(history.releases(), []);
    },
  );
});
