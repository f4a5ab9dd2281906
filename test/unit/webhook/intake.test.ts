import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { OFFERED_LABEL } from '../../../src/model/names.ts';
import { createApp } from '../../../src/webhook/app.ts';
import { until } from '../../lab/wait.ts';
import { appOptions, review } from './reviews.ts';
import { upload } from './upload.ts';

const MIB = 2 ** 20;
const ofSize = (bytes, body = review()) => JSON.stringify(body).padEnd(bytes);

async function serve(t, leases = undefined) {
  const options = { ...appOptions(), leases };
  const server = createApp(options).listen(0, '127.0.0.1');
  let arrived = 0;
  server.on('request', () => arrived++);
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const post = (body, route?) => upload(url, body, body.length, route).answer;
  return {
    ...options,
    post,
    begin: (body) => upload(url, body, 1000),
    isInjected: async (bytes) => (await post(ofSize(bytes))).response.patch !== undefined,
    /** Resolves once the server waits for the rest of each. */
    async stall(count, bytes) {
      const wanted = arrived + count;
      const uploads = Array.from({ length: count }, () => upload(url, ofSize(bytes), 1000));
      await until('the uploads', () => arrived === wanted);
      return uploads;
    },
  };
}

test('a review with no room passes unchanged before it has been sent, and small ones are still served', async (t) => {
  const { stall, begin, isInjected, registry } = await serve(t);
  const [stalled] = await stall(2, 4 * MIB);

  const { warnings, ...rest } = (await begin(ofSize(MIB)).answer).response;
  assert.deepEqual(rest, { uid: 'uid-1', allowed: true });
  assert.match(warnings[0], /\[injection-failed]$/);
  assert.match(await registry.metrics(), /_count\{route="mutate",result="overloaded"} 1/);
  assert.deepEqual(await begin(ofSize(MIB, { padding: {}, ...review() })).answer, { status: 503 });
  assert.equal(await isInjected(60_000), true);

  stalled.finish();
  assert.equal((await stalled.answer).response.patchType, 'JSONPatch');
  assert.equal(await isInjected(3 * MIB), true);
});

test('a caller that hangs up gives its room back', async (t) => {
  const { stall, isInjected } = await serve(t);
  const [stalled] = await stall(1, 7 * MIB);
  assert.equal(await isInjected(3 * MIB), false);
  stalled.hangUp();
  await until('room', () => isInjected(3 * MIB));
});

test('held bids and pods each fill only the room of their own route', async (t) => {
  const held = [];
  const { post, stall, isInjected, registry } = await serve(t, {
    stamp: ({ lease }) => ({ ...lease, spec: { stamped: true } }),
    handOver: ({ lease }) => new Promise((resolve) => held.push(() => resolve(lease))),
  });
  const write = review({
    kind: { kind: 'Lease' },
    operation: 'UPDATE',
    object: {
      metadata: { resourceVersion: '1', labels: { [OFFERED_LABEL]: 'old' } },
      spec: { holderIdentity: 'new', acquireTime: 'now' },
    },
    oldObject: { metadata: { resourceVersion: '2' }, spec: {} },
  });
  const hold = async (count, bytes) => {
    const wanted = held.length + count;
    for (let i = 0; i < count; i++) void post(ofSize(bytes, write), '/hand-over').catch(() => {});
    await until('the bids', () => held.length === wanted);
  };
  const isStamped = async () => (await post(ofSize(0, write), '/stamp')).response.patch !== undefined;

  await hold(2, MIB);
  await hold(128, MIB / 64);
  await post(ofSize(0, write), '/hand-over');
  assert.match(await registry.metrics(), /_count\{route="hand-over",result="overloaded"} 1/);
  assert.deepEqual([await isStamped(), await isInjected(7 * MIB)], [true, true]);

  for (const answer of held.splice(0)) answer();
  await stall(2, 4 * MIB);
  await stall(32, MIB / 16);
  assert.deepEqual([await isStamped(), await isInjected(0)], [true, false]);
  await hold(1, 0);
});
