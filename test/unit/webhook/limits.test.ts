import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import request from 'supertest';
import { container, pod } from '../inject/pods.ts';
import { review } from './reviews.ts';
import { upload } from './upload.ts';

const LIMIT = 7 * 2 ** 20;
const HEAP_MIB = 96;

const server = fork(join(import.meta.dirname, 'capped-server.ts'), {
  execArgv: [`--max-old-space-size=${HEAP_MIB}`],
});
after(() => server.kill());
const url = `http://127.0.0.1:${(await once(server, 'message'))[0]}`;

const post = (body: string) => request(url).post('/mutate').type('json').send(body);
const holding = (json: string) => JSON.stringify(review({ oldObject: 'HERE' })).replace('"HERE"', json);
const list = (length: number, item: (i: number) => string) =>
  `[${Array.from({ length }, (_, i) => item(i))}]`;

test(`a review of 7 MiB is served in a heap of ${HEAP_MIB} MiB`, async () => {
  const env = Array.from({ length: 50_000 }, (_, i) => ({ name: `V${i}`, value: '[{",' }));
  const object = pod({ containers: [container('app', { env })] });
  const body = JSON.stringify(review({ object, oldObject: object })).padEnd(LIMIT);
  assert.equal(body.length, LIMIT);
  assert.equal((await post(body).expect(200)).body.response.patchType, 'JSONPatch');
});

// Only the headers are sent: an upload could meet the closed connection before the answer is read.
test('one byte more is refused before it is sent', async (t) => {
  const headers = { 'content-type': 'application/json', 'content-length': LIMIT + 1 };
  const call = httpRequest(`${url}/mutate`, { method: 'POST', headers });
  t.after(() => call.destroy());
  call.flushHeaders();
  assert.equal((await once(call, 'response'))[0].statusCode, 413);
});

test('the costliest shape that is let in is served too', async () => {
  await post(holding(list(174_000, (i) => `{"k${i}":0}`))).expect(200);
});

test('a body with too many values is refused', async () => {
  await post(holding('['.repeat(3e6) + ']'.repeat(3e6))).expect(413);
  await post(holding(list(2e6, () => '{}'))).expect(413);
});

test('a chunked body is held to the limit too', async () => {
  const call = httpRequest(`${url}/mutate`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
  });
  call.write(' '.repeat(LIMIT));
  call.end('{}');
  assert.equal((await once(call, 'response'))[0].resume().statusCode, 413);
});

test('32 reviews of 2.7 MiB at once are all allowed, some with the hook, and small ones lose nothing', async () => {
  const env = Array.from({ length: 46_000 }, (_, i) => ({
    name: `VAR_${100_000 + i}`,
    value: 'x'.repeat(28),
  }));
  const large = JSON.stringify(review({ object: pod({ containers: [container('app', { env })] }) }));
  // Each connection sends all but the last byte before any finishes.
  const uploads = Array.from({ length: 32 }, () => upload(url, large, large.length - 1));
  await Promise.all(uploads.map(({ sent }) => sent));
  for (const { finish } of uploads) finish();
  assert.equal((await post(holding('null')).expect(200)).body.response.patchType, 'JSONPatch');
  const answers = await Promise.all(uploads.map(({ answer }) => answer));
  assert.deepEqual(
    new Set(answers.map(({ response: { uid, allowed, patchType } }) => [uid, allowed, patchType].join())),
    new Set(['uid-1,true,JSONPatch', 'uid-1,true,']),
  );
});

test('bodies that are small but dense do not add up while their handler waits', async () => {
  const body = JSON.stringify(review({ namespace: 'slow', object: { spec: {} }, oldObject: 'HERE' })).replace(
    '"HERE"',
    list(170_000, () => '{}'),
  );
  await Promise.all(Array.from({ length: 12 }, () => post(body).expect(200)));
});

test('after all that it still serves', async () => {
  await post(holding('null')).expect(200);
});
