import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { LEASES, pathOf } from '../../../src/kube/paths.ts';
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
