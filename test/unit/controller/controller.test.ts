/** The controller's loop: which change leads to which work, and what happens after a failure or a stop. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { UUID } from '../fixtures.ts';
import { exited, labelled, world } from './world.ts';

const HOLDER = `web-abc12_${UUID}`;
const POD = labelled('after-exit');

async function leading(t, options) {
  const w = await world(t, { pods: [POD], ...options });
  await w.write(HOLDER, { by: POD });
  return w;
}

test('a pod has a Leader for as long as it holds a lock', async (t) => {
  const w = await leading(t);
  assert.equal(w.leader(POD).locks[0].holder, HOLDER);
  await w.write('somebody-else');
  assert.equal(w.leader(POD), undefined);
});

test('a pod that is labelled after it took its lock gets a Leader', async (t) => {
  const w = await leading(t, { pods: [] });
  assert.deepEqual(w.all('leaders'), []);
  w.put('pods', POD);
  await w.step(0);
  assert.equal(w.leader(POD).release, 'after-exit');
});

test('a Leader that somebody deletes is made again', async (t) => {
  const w = await leading(t);
  w.put('leaders', w.all('leaders')[0], 'DELETED');
  await w.step(1);
  assert.equal(w.leader(POD).release, 'after-exit');
});

test('renewals and resyncs make no call but an occasional access review', async (t) => {
  const w = await leading(t);
  const renew = () => w.write(HOLDER, { by: POD });
  await w.pass(10, renew);
  w.calls.length = 0;
  await w.pass(90, renew);
  assert.deepEqual(
    w.calls.filter((call) => !call.endsWith('accessreviews')),
    [],
  );
});

test('the resync notices a right that was granted later, which no watch shows', async (t) => {
  let allowed = false;
  const w = await leading(t, { mayWrite: () => allowed });
  allowed = true;
  await w.pass(50);
  assert.equal(w.leader(POD), undefined);
  await w.pass(50);
  assert.equal(w.leader(POD).release, 'after-exit');
});

test('a release that fails is tried again without a further change', async (t) => {
  let down = false;
  const refuse = (verb, resource) => {
    if (down && verb === 'patch' && resource === 'leases') throw new ApiError(500, 'etcd is down');
  };
  const w = await leading(t, { refuse });
  await w.step(2);
  down = true;
  w.put('pods', exited(POD, 22));
  await w.step(1);
  assert.equal(w.lease().spec.holderIdentity, HOLDER);
  down = false;
  await w.step(3);
  assert.equal(w.lease().spec.holderIdentity, '');
});

test('a stopped replica frees nothing and signs nothing off, and the next one catches up', async (t) => {
  const w = await leading(t);
  await w.step(2);
  w.controller.stop();
  w.put('pods', exited(POD, 22));
  await w.step(2);
  assert.equal(w.controller.ready, false);
  assert.equal(w.lease().spec.holderIdentity, HOLDER);
  const lease = w.lease();
  assert.equal(await w.controller.handOver({ old: lease, lease, writer: 'next' }, undefined, 5000), lease);

  await w.addReplica();
  await w.step(2);
  assert.equal(w.lease().spec.holderIdentity, '');
});
