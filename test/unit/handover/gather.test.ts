/** A pod that offers two locks, each renewed every 2 s. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GRANTED, leaving, offered } from './fixtures.ts';
import { replicaInTime } from './replica.ts';

async function offering(t, mode) {
  const both = (renewed) => ['a', 'b'].map((name) => offered(String(renewed), { name, renewed }));
  const scene = replicaInTime(t, [leaving(mode), GRANTED, ...both(100)]);
  await scene.look();
  let renewed = 100;
  const renew = async () => (await scene.pass(2), both((renewed += 2)).forEach(scene.show));
  await renew();
  const bid = (name, timeoutMs?) =>
    scene.ask({ read: offered(String(renewed), { name, renewed }), timeoutMs });
  return { ...scene, renew, bid };
}

test('the leader works on until the last lock is asked for, and then both are signed off', async (t) => {
  const { bid, renew, acts } = await offering(t, 'pre-stop');
  const first = bid('a');
  await renew();
  assert.deepEqual(acts, []);
  const versions = await Promise.all([first, bid('b')]);
  assert.deepEqual(versions, ['102', '104']);
});

test('a lock that nobody asks for holds the other up for one poll', async (t) => {
  const { bid, renew, pass, acts } = await offering(t, 'after-exit');
  void bid('a');
  await renew();
  await renew();
  assert.deepEqual(acts, []);
  await pass(0.8);
  assert.deepEqual(acts, ['stop']);
});

test("the leader is stopped in time for the bidder's own timeout", async (t) => {
  const { bid, renew, pass, acts } = await offering(t, 'after-exit');
  void bid('a', 5000);
  await renew();
  assert.deepEqual(acts, []);
  await pass(0.5);
  assert.deepEqual(acts, ['stop']);
});
