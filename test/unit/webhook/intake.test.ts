import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { createApp } from '../../../src/webhook/app.ts';
import { Intake } from '../../../src/webhook/body.ts';
import { until } from '../../lab/wait.ts';
import { appOptions, review } from './reviews.ts';
import { upload } from './upload.ts';

const MIB = 2 ** 20;
const ofSize = (bytes, body = review()) => JSON.stringify(body).padEnd(bytes);

async function serve(t) {
  const options = appOptions();
  const server = createApp(options).listen(0, '127.0.0.1');
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const received = () => sockets.reduce((sum, socket) => sum + socket.bytesRead, 0);
  return {
    ...options,
    begin: (body, length = 1000) => upload(url, body, length),
    isInjected: async (bytes) =>
      (await upload(url, ofSize(bytes), bytes).answer).response.patch !== undefined,
    /** Resolves once the server holds all of them but their last bytes. */
    async stall(count, bytes) {
      const uploads = Array.from({ length: count }, () => upload(url, ofSize(bytes), bytes - 1));
      await until('the uploads', () => received() >= count * bytes && sockets.length === count);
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

test('a caller that hangs up gives its room back, and one that only announces a body takes none', async (t) => {
  const { stall, begin, isInjected } = await serve(t);
  const [stalled] = await stall(1, 7 * MIB);
  assert.equal(await isInjected(3 * MIB), false);
  stalled.hangUp();
  await until('room', () => isInjected(3 * MIB));
  await begin(ofSize(7 * MIB)).sent;
  assert.equal(await isInjected(3 * MIB), true);
});

test('small reviews are bounded too', async (t) => {
  const { stall, isInjected } = await serve(t);
  await stall(128, MIB / 16);
  await until('no room', async () => !(await isInjected(MIB / 16)));
});

test('large reviews take turns, with a rest of twice the work after each', (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  let [now, done] = [0, ''];
  t.mock.method(performance, 'now', () => now);
  const intake = new Intake();
  for (const name of 'abc') intake.inTurn(() => void ([now, done] = [now + 50, done + name]));
  const after = (ms) => (t.mock.timers.tick(ms), done);
  assert.deepEqual([after(99), after(1), after(100)], ['a', 'ab', 'abc']);
});
