/** What can happen while a lock is offered. The standby is paused, so the test decides when a successor asks. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertHandedOverByOffer,
  assertNotReleased,
  assertReleasedAfterExit,
  assertReleasedBeforeSigterm,
  assertWithdrawn,
  busyboxImage,
  deletePod,
  deployOffer,
  deployWaiter,
  GATE_POLICY,
  type Json,
  labTest,
  NODE_NAME,
  offerOf,
  path,
  podPath,
  product,
  refusedByGate,
  renewedOffer,
  reported,
  signalContainer,
  type Timings,
  until,
} from '../lab/index.ts';

const SHORT_LEASE: Timings = [9, 6, 1];
const REFUSED = { status: 403, message: new RegExp(GATE_POLICY) };

function acquisitionOf(lease: Json): Json {
  const now = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: 'next', leaseDurationSeconds: 15, acquireTime: now, renewTime: now };
  return { ...lease, spec };
}

const counted = (name: string, labels?: Json) =>
  until(`${name} to count`, async () => (await product.metrics()).sum(`lease_handoff_${name}`, labels) > 0);

describe('while a lock is offered', { concurrency: 4 }, () => {
  labTest('the old leader and its sidecar work on until a successor asks', async (scene, t) => {
    const { history, namespace } = scene;
    const script = `trap 'echo {\\"msg\\":\\"sidecar-stopped\\"}; exit' TERM; sleep 1000 & wait`;
    const sidecar = { name: 'sidecar', image: await busyboxImage(), command: ['/bin/sh', '-c', script] };
    const patch = ({ spec }: Json) => spec.containers.push(sidecar);
    const { web, leader, thaw } = await deployOffer(scene, { timings: SHORT_LEASE, patch });
    const url = path('leases', namespace, 'lock');
    const outlasted = renewedOffer(history, SHORT_LEASE[0] * 1000);

    for (const label of ['offered', 'watched']) {
      const labels = { [`lease-handoff.io/${label}`]: null };
      await t.test(`the label ${label} cannot be removed by hand`, () =>
        assert.rejects(api.patch(url, { metadata: { labels } }), REFUSED),
      );
    }
    await t.test('a dry run of an acquisition is refused', async () => {
      const { spec } = acquisitionOf({});
      await assert.rejects(api.patch(`${url}?dryRun=All`, { spec }), REFUSED);
    });
    await t.test('the Leader, an Event and the metrics show the offer', async () => {
      assert.equal(history.leaderRecord(leader).spec.wait, 'granted');
      await until('the phase', () => history.leaderRecord(leader).spec.phase === 'offered');
      assert.equal((await reported(history, 'waiting', 'Pod')).reason, 'LockOffered');
      await counted('offered_locks');
      await counted('handoffs_total', { mode: 'pre-stop', outcome: 'offered', reason: 'waiting' });
    });

    await outlasted;
    const revision = Number(history.lease().metadata.resourceVersion);
    await until('a write after the renew deadline and the duration', () =>
      history.writes().some((write) => write.revision > revision),
    );
    await history.catchUp('fences');
    assert.equal(history.fenced(leader), undefined);
    for (const event of ['lost', 'write-refused', 'sigterm', 'sidecar-stopped'])
      assert.deepEqual(history.logged(leader, event), []);

    await thaw();
    await assertHandedOverByOffer(history, web, leader);
    assert.equal(history.logged(leader, 'sidecar-stopped').length, 1);
    assert.equal((await reported(history, 'successor-asked', 'Pod')).reason, 'LockHandedOver');
    await counted('handoffs_total', { mode: 'pre-stop', outcome: 'handed-over' });
    await counted('gap_seconds_count', { mode: 'pre-stop', via: 'offer' });
  });

  labTest("removing the pod's label gives the lock back to it, to expire as usual", async (scene) => {
    const { history } = scene;
    const { web, leader, offer, thaw } = await deployOffer(scene, { timings: SHORT_LEASE });
    await api.patch(podPath(leader), { metadata: { labels: { 'lease-handoff.io/election': null } } });

    await assertWithdrawn(history, offer);
    await thaw();
    await web.gone(leader);
    await web.successor(leader);
    await assertNotReleased(history);
    assert.equal(history.fenced(leader), undefined);
  });

  labTest('a second elector in the offering pod is not let in', async (scene) => {
    const { history } = scene;
    const patch = ({ spec: { containers } }: Json) =>
      containers.push({ ...containers[0], name: 'second', args: [...containers[0].args, '--port=0'] });
    const { web, leader, standby, thaw } = await deployWaiter(scene, { patch });
    await signalContainer(standby, 'STOP', { container: 'second' });
    await deletePod(leader);

    await refusedByGate(history, leader);
    await renewedOffer(history);
    await thaw();
    await assertHandedOverByOffer(history, web, leader);
    assert.equal(history.logged(leader, 'leading').length, 1);
  });

  labTest('a crash frees the lock as usual', async (scene) => {
    const { history } = scene;
    const { web, leader, thaw } = await deployOffer(scene, { mode: 'after-exit' });
    await signalContainer(leader, 'KILL');

    const { object } = await assertReleasedAfterExit(history, leader);
    assert.equal(object.metadata.labels['lease-handoff.io/offered'], undefined);
    await thaw();
    await web.successor(leader);
    await history.assertOneWriter();
  });

  labTest('when the wait runs out, the holder is restored and the shim hands off as usual', async (scene) => {
    const { history } = scene;
    const { web, leader, thaw } = await deployWaiter(scene, { annotations: { wait: '5s' } });
    await deletePod(leader);

    const withdrawal = await assertWithdrawn(history, await offerOf(history, leader));
    await assertReleasedBeforeSigterm(history, leader);
    assert.ok(
      withdrawal.revision < (history.fenced(leader)?.revision ?? 0),
      'It was fenced while it offered',
    );
    await thaw();
    await web.successor(leader);
    await history.assertOneWriter();
    assert.equal((await reported(history, 'wait-over')).reason, 'OfferWithdrawn');
    await counted('handoffs_total', { outcome: 'withdrawn', reason: 'wait-over' });
  });

  labTest("a short grace period ends the wait, and leaves the app's own whole", async (scene) => {
    const { history } = scene;
    const { web, leader, thaw } = await deployWaiter(scene, { mode: 'after-exit' });
    const { metadata } = await deletePod(leader, { gracePeriodSeconds: 35 });

    const withdrawal = await assertWithdrawn(history, await offerOf(history, leader));
    const granted = history.changes('leaders', metadata.uid).find(({ object }) => object.spec.waitUntil);
    assert.equal(Date.parse(metadata.deletionTimestamp) - Date.parse(granted?.object.spec.waitUntil), 30_000);
    await assertReleasedAfterExit(history, leader);
    const [atSigterm] = history.logged(leader, 'lock-at-sigterm');
    assert.ok(withdrawal.revision <= Number(atSigterm?.fields.revision), 'SIGTERM came during the offer');
    await thaw();
    await web.successor(leader);
    await history.assertOneWriter();
  });

  for (const mode of ['pre-stop', 'after-exit']) {
    labTest(`${mode}: an app that releases by itself costs the successor no try`, async (scene) => {
      const { history } = scene;
      const flags = { 'release-on-cancel': true };
      const { web, leader, thaw } = await deployOffer(scene, { mode, flags });
      await thaw();

      const handover = await assertHandedOverByOffer(history, web, leader);
      // A fenced app may still take the lock for its own, and must not free it under its successor.
      const releases = history.releases().map(({ by, revision }) => [by, revision < handover.revision]);
      assert.deepEqual(releases, mode === 'pre-stop' ? [] : [['elector', true]]);
    });
  }

  labTest("a held write is rebased onto a release that left the offer's label", async ({ namespace }) => {
    // The controller would soon remove the label from any Lease but one that it takes for a node's.
    const { uid } = (await api.get(path('nodes', '', NODE_NAME))).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name: NODE_NAME, uid }];
    const labels = { 'lease-handoff.io/watched': 'true', 'lease-handoff.io/offered': crypto.randomUUID() };
    const read = await api.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace, name: 'node-lock', labels, ownerReferences },
      spec: { holderIdentity: '', leaseDurationSeconds: 15 },
    });
    const url = path('leases', namespace, 'node-lock');
    const released = await api.patch(url, { spec: { leaseDurationSeconds: 1 } });

    const { metadata } = await api.call('PUT', url, { body: acquisitionOf(read) });
    assert.equal(metadata.annotations['lease-handoff.io/signed-off'], released.metadata.resourceVersion);
  });
});
