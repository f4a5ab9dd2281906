import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { LEASES, pathOf } from '../../../../src/cluster/client/paths.ts';
import { mockServer } from './mock-server.ts';

test('a patch goes out as a merge patch, and unknown fields come back', async (t) => {
  const { api, next } = await mockServer(t);
  const result = api.patch('/x', { a: null });
  const { request, answer } = await next();
  assert.equal(request.headers['content-type'], 'application/merge-patch+json');
  assert.equal(request.headers['user-agent'], 'lease-handoff');
  assert.deepEqual(await json(request), { a: null });
  answer({ unknown: '2030-01-01T00:00:00.000001Z' });
  assert.deepEqual(await result, { unknown: '2030-01-01T00:00:00.000001Z' });
});

test('only a 404 means that there is no such object', async (t) => {
  const { api, next } = await mockServer(t);
  const missing = api.get('/x');
  (await next()).answer({}, 404);
  assert.equal(await missing, undefined);
  const failed = assert.rejects(api.get('/x'), { status: 502, message: 'GET /x: HTTP 502' });
  (await next()).response.writeHead(502).end('<html>');
  await failed;
});

test('a call has a deadline, also in the middle of the answer', async (t) => {
  const { api, next } = await mockServer(t);
  const stalled = assert.rejects(api.get('/x', { timeoutMs: 2000 }), /abort/i);
  (await next()).response.write('{');
  await stalled;
  await assert.rejects(api.get('/x', { timeoutMs: 50 }), /abort/i);
});

test('a name stays one path segment', () => {
  const path = pathOf(LEASES, { namespace: 'a/b', name: 'c?d' });
  assert.equal(path, '/apis/coordination.k8s.io/v1/namespaces/a%2Fb/leases/c%3Fd');
});

test('a 429 is tried again with the same body, no sooner than the server asked', async (t) => {
  const { api, next } = await mockServer(t);
  const result = api.patch('/x', { a: 1 });
  (await next()).response.writeHead(429, { 'Retry-After': '1' }).end();
  const refusedAt = performance.now();
  const { request, answer } = await next();
  assert.ok(performance.now() - refusedAt >= 990);
  assert.deepEqual(await json(request), { a: 1 });
  answer({ done: true });
  assert.deepEqual(await result, { done: true });
});

test('a call that has no time for the wait fails at once, and says how long the wait is', async (t) => {
  const { api, next } = await mockServer(t);
  for (const [header, retryAfterMs] of [
    ['30', 30_000],
    ['Tue, 01 Jan 2999 00:00:00 GMT', 60_000],
  ]) {
    const failed = assert.rejects(api.get('/x', { timeoutMs: 29_000.5 }), { status: 429, retryAfterMs });
    (await next()).response.writeHead(429, { 'Retry-After': header }).end();
    await failed;
  }
});

test('watches take no connection from calls, and a call that waits for one keeps its deadline', async (t) => {
  const { api, next } = await mockServer(t);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  t.after(() => stop.abort());
  const watch = () => Array.fromAsync(api.watch('/x', {}, stop.signal, () => {}));
  for (const start of [...Array(40).fill(watch), ...Array(32).fill(() => api.get('/x'))]) {
    start().catch(() => {});
    await next();
  }
  await assert.rejects(api.get('/x', { timeoutMs: 20 }), { name: 'AbortError' });
});

test('a watch gives whole events however they are cut, and drops one that the connection cut short', async (t) => {
  const { api, next } = await mockServer(t);
  const events = Array.fromAsync(api.watch('/x', {}, new AbortController().signal, () => {}));
  const { response } = await next();
  for (const byte of Buffer.from('{"object":"é"}\n{"object":2}\n{"obj')) response.write(Buffer.of(byte));
  response.end();
  assert.deepEqual(await events, [{ object: 'é' }, { object: 2 }]);
});
