/** The variants of test/cluster/ownership.test.ts. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { assertHandsOverOnCrash, assertHandsOverOnDelete, type HolderForm } from '../lab/holder-forms.ts';
import { api, deletePod, holderOf, labTest, LEAVING, path, product, stampOf, until } from '../lab/index.ts';
import { assertLeftAlone, assertWaitsForExit, namesake, twoElectors } from '../lab/mistaken-holders.ts';

// A Deployment would put its next pod on the lab's one node, where it would lead under the node's name at once.
const FORMS: Record<string, HolderForm> = {
  'a bare UUID': { identity: '{uuid}' },
  'csi-provisioner up to 6.1': { identity: '{millis}-4821-disk-example-test' },
  'the host and a random word': { identity: '{hostname}-{random}', hostNetwork: true },
  'a prefix and the pod': { identity: 'agent-leader-{pod}' },
  'a prefix and the node': { identity: 'shipper-leader-{node}', kind: 'Pod' },
  'the node': { identity: '{hostname}', hostNetwork: true, kind: 'Pod' },
  'the node and a UUID': { identity: '{hostname}_{uuid}', hostNetwork: true, locks: ['lock', 'b', 'c'] },
  "a StatefulSet's pod": { identity: '{pod}', kind: 'StatefulSet' },
};

describe('with the label alone', { concurrency: 3 }, () => {
  for (const [title, form] of Object.entries(FORMS)) {
    labTest(`${title}: deleted`, async (scene) => {
      const { spec } = await assertHandsOverOnDelete(scene, form);
      assert.ok(spec.locks.every(({ knownBy }) => knownBy === 'stamp'));
    });
    labTest(`${title}: crashed`, (scene) => assertHandsOverOnCrash(scene, form));
  }
});

describe('a name that misleads', { concurrency: true }, () => {
  labTest("a pre-stop standby's end does not free its namesake's lock", (scene) =>
    namesake(scene, 'pre-stop'),
  );

  labTest("name@container frees the crashed container's Lease alone", async (scene) => {
    await twoElectors(scene, { locks: 'a@app,b@sibling' });
    await until('a successor', () => scene.history.writes('a').at(-1)?.pod === 'next');
    await assertLeftAlone(scene.history, 'b');
  });

  labTest('an elector that impersonates is freed only after exit', async (scene) => {
    const rules = [
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'update'] },
      { apiGroups: [''], resources: ['serviceaccounts'], resourceNames: ['old'], verbs: ['impersonate'] },
    ];
    const flags = { as: `system:serviceaccount:${scene.namespace}:old` };
    assert.equal(await assertWaitsForExit(scene, { rules, flags }), 'not-a-pod');
  });
});

labTest('a stamp that is written while the webhook is down gives no new right', async (scene) => {
  const { deploy, history, namespace } = scene;
  const leases = { apiGroups: ['coordination.k8s.io'], resources: ['leases'] };
  const rules = [
    { ...leases, verbs: ['create'] },
    { ...leases, verbs: ['get', 'update'], resourceNames: ['lock', 'writable', 'stale'] },
  ];
  const web = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 1, rules, flags: { identity: '{uuid}' } });
  const { leader } = await web.settled();
  const { uid } = leader.metadata;

  const { replicas } = (await api.get(path('deployments', 'lease-handoff', 'lease-handoff'))).spec;
  scene.defer(() => product.scale(replicas));
  await product.scale(0);
  const { metadata, spec } = history.lease();
  const forge = async (name, changes) => {
    const stamp = `${uid}/${spec.acquireTime}/${changes.holderIdentity ?? spec.holderIdentity}`;
    const annotations = { 'lease-handoff.io/holder': stamp };
    const stored = await api.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace, name, labels: metadata.labels, annotations },
      spec: { ...spec, ...changes },
    });
    assert.equal(stampOf(stored), stamp);
  };
  await forge('forbidden', { holderIdentity: crypto.randomUUID() });
  await forge('copied', {});
  await forge('stale', { acquireTime: spec.renewTime });
  await forge('writable', { holderIdentity: crypto.randomUUID() });
  await product.scale(replicas);

  // Its author could have freed `writable` itself. Even there, a mark fences no pod that is not being deleted.
  const listed = (await web.recorded(leader, 2)).spec.locks.map(({ name }) => name);
  assert.deepEqual(listed, ['lock', 'writable']);
  for (const name of ['forbidden', 'copied', 'stale', 'writable']) {
    const annotations = { [LEAVING]: `${uid}/${new Date(Date.now() + 1500).toISOString()}` };
    await api.patch(path('leases', namespace, name), { metadata: { annotations } });
  }
  await assertLeftAlone(history, 'writable');
  assert.equal(history.fenced(leader), undefined);

  await deletePod(leader);
  await web.gone(leader);
  await until('its own lock to be freed', () => holderOf(history.lease()) === '');
  await assertLeftAlone(history, 'forbidden');
  assert.deepEqual([history.releases('copied'), history.releases('stale')], [[], []]);
});
