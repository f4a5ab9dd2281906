import assert from 'node:assert/strict';
import { test } from 'node:test';
import { monotonicNow } from '../../../src/cluster/client/clock.ts';
import { HeldBids, MOST_HELD } from '../../../src/handover/held-bids.ts';
import { HOLDING_ENTRIES } from '../../../src/handover/rules/hold.ts';
import { mockClocks } from '../clocks.ts';
import { acquired, offered, released, throughChain, withSpec } from './fixtures.ts';

const signOffOf = (lease) => lease.metadata.annotations['lease-handoff.io/signed-off'];

function bidOf({ seconds = 15, namespace = 'ns', old = offered('7') } = {}) {
  const lease = withSpec(acquired(offered('7')), { leaseDurationSeconds: seconds });
  return { old: { ...old, metadata: { ...old.metadata, namespace } }, lease, writer: 'uid-next' };
}

/** How long each entry holds a bid whose old leader never leaves. `replicas` take the calls in turn. */
async function holds(t, bid, { replicas = [new HeldBids()], timeoutMs } = {}) {
  const spans = [];
  const askMachine = async ({ deadline }) => {
    spans.push(Math.max(0, deadline - monotonicNow()));
    t.mock.timers.tick(spans.at(-1));
    return 'pending';
  };
  let calls = 0;
  const call = (lease, each) => replicas[calls++ % replicas.length].hold({ ...bid, lease }, each, askMachine);
  assert.equal(signOffOf(await throughChain(bid.lease, call, timeoutMs)), undefined);
  return spans;
}

test('the first entry holds nothing, and no later one for as long as its timeout', async (t) => {
  mockClocks(t);
  assert.deepEqual(await holds(t, bidOf({ seconds: 137 })), Array(HOLDING_ENTRIES).fill(7800));
});

test('all entries together hold for two thirds of the lease, whichever replicas they reach', async (t) => {
  mockClocks(t);
  assert.deepEqual(await holds(t, bidOf(), { replicas: [new HeldBids(), new HeldBids()] }), [7800, 2200]);
});

test('the budget does not start again when the API server repeats admission', async (t) => {
  mockClocks(t);
  const replicas = [new HeldBids()];
  await holds(t, bidOf(), { replicas });
  assert.deepEqual(await holds(t, bidOf({ old: offered('8') }), { replicas }), [0]);
});

test("a bid is answered within its caller's own timeout", async (t) => {
  mockClocks(t);
  const total = async (timeoutMs) => (await holds(t, bidOf(), { timeoutMs })).reduce((a, b) => a + b);
  assert.deepEqual([await total(1000), await total(5000)], [500, 4600]);
});

test('a lock that was released meanwhile is signed off by the first entry', async () => {
  const call = { timeoutMs: 1000, hasHungUp: () => false };
  const lease = await new HeldBids().hold(bidOf({ old: released('8') }), call, async () => 'clear');
  assert.deepEqual([signOffOf(lease), lease.metadata.annotations['lease-handoff.io/held']], ['8', undefined]);
});

test('only so many bids are held at once, and one namespace cannot take all the room', async () => {
  const [bids, exit] = [new HeldBids(), Promise.withResolvers()];
  const send = (namespace) => {
    const bid = bidOf({ namespace });
    return throughChain(bid.lease, (lease, call) => bids.hold({ ...bid, lease }, call, () => exit.promise));
  };
  const fill = (namespace) => Array.from({ length: MOST_HELD.inNamespace }, () => send(namespace));
  const held = fill('crowded');
  assert.equal(signOffOf(await send('crowded')), undefined);
  while (held.length < MOST_HELD.inAll) held.push(...fill(`team-${held.length}`));
  assert.equal(signOffOf(await send('late')), undefined);
  exit.resolve('clear');
  assert.deepEqual(new Set((await Promise.all(held)).map(signOffOf)), new Set(['7']));
  assert.equal(signOffOf(await send('crowded')), '7');
});

test("bidders of kube-system keep only a few of the control plane's seats, wherever their Leases are", async () => {
  const [bids, exit] = [new HeldBids(), Promise.withResolvers()];
  const send = (namespace, bidder) => {
    const bid = bidOf({ namespace });
    const hold = (lease, call) => bids.hold({ ...bid, lease }, call, () => exit.promise, bidder);
    return throughChain(bid.lease, hold);
  };
  const held = Array.from({ length: MOST_HELD.ofKubeSystem }, (_, i) => send(`team-${i}`, 'kube-system'));
  assert.equal(signOffOf(await send('late', 'kube-system')), undefined);
  held.push(send('kube-system', 'cert-manager'));
  exit.resolve('clear');
  assert.deepEqual(new Set((await Promise.all(held)).map(signOffOf)), new Set(['7']));
});
