import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { pino } from 'pino';
import { ApiError } from '../../../../src/cluster/client/errors.ts';
import { Failures, outages } from '../../../../src/cluster/client/outages.ts';
import { LEASES } from '../../../../src/cluster/client/paths.ts';
import { Reflector } from '../../../../src/cluster/client/reflector.ts';
import { Queue } from '../../../../src/cluster/queue.ts';
import { mockServer } from './mock-server.ts';

const log = pino({ level: 'silent' });
/** Every pause and silence that an outage's end must cut short is longer than this. */
const options = { timeout: 25_000 };

async function following(t) {
  const { api, next } = await mockServer(t);
  const stop = new AbortController();
  t.after(() => {
    stop.abort();
    outages.upSince = -Infinity;
  });
  void outages.follow(api, log, stop.signal);
  /** Gives the next request that is no probe, and answers the probes before it with this status. */
  async function nextCall(status = 200) {
    for (;;) {
      const call = await next();
      if (call.request.url !== '/readyz') return call;
      call.answer({}, status);
    }
  }
  return { api, next, nextCall, stop };
}

test(
  'the end of an outage replaces a silent watch and a stuck call, and ends every pause',
  options,
  async (t) => {
    const { api, next, nextCall, stop } = await following(t);
    const changed = Promise.withResolvers();
    const source = { resource: LEASES, project: () => 1, onChange: changed.resolve };
    const reflector = new Reflector(api, source, log);
    void reflector.run(stop.signal);
    (await nextCall()).answer({ metadata: { resourceVersion: '5' } });
    (await nextCall()).send('ADDED', { metadata: { uid: 'a', resourceVersion: '6' } });
    await changed.promise;
    assert.ok(reflector.unbrokenSince > 0);

    const stuck = assert.rejects(api.get('/stuck', { timeoutMs: 60_000 }), /no answer came during an outage/);
    await nextCall();
    const retried = Promise.withResolvers();
    const results = [() => Promise.reject(new ApiError(503, 'starting', 60_000)), retried.resolve];
    const queue = new Queue(async () => results.shift()(), log);
    queue.setConcurrency(1);
    queue.add('key');

    // The server hangs, and then starts. One probe is lost, and must not hold up the others.
    await once((await next()).response, 'close');
    await next();
    for (const status of [403, 429, 500]) (await next()).answer({}, status);
    const probe = await next();
    assert.deepEqual([probe.request.url, reflector.unbrokenSince, results.length], ['/readyz', undefined, 1]);

    probe.answer({});
    const { query } = await nextCall();
    assert.deepEqual([query.watch, query.resourceVersion], ['true', '6']);
    await Promise.all([stuck, retried.promise]);
  },
);

test('a server that refuses the probe is not away', options, async (t) => {
  const { next } = await following(t);
  (await next()).answer({}, 403);
  await next();
  assert.equal(outages.upSince, -Infinity);
});

test('after an outage the pauses start short again', (t) => {
  t.after(() => (outages.upSince = -Infinity));
  t.mock.method(Math, 'random', () => 0);
  const failures = new Failures();
  const pause = () => failures.pauseAfter(new Error('down'), { firstMs: 100, longestMs: 10_000 });
  outages.upSince = undefined;
  assert.deepEqual([pause(), pause(), pause()], [50, 100, 200]);
  outages.upSince = performance.timeOrigin + performance.now();
  assert.equal(pause(), 50);
});
