import assert from 'node:assert/strict';
import { EventEmitter, on } from 'node:events';
import { test } from 'node:test';
import { pino } from 'pino';
import { PODS } from '../../../../src/cluster/client/paths.ts';
import { Reflector } from '../../../../src/cluster/client/reflector.ts';
import { mockServer } from './mock-server.ts';

const object = (uid, resourceVersion) => ({ metadata: { name: 'web-0', uid, resourceVersion } });
const page = (resourceVersion, items, more) => ({ metadata: { resourceVersion, continue: more }, items });

async function start(t) {
  const { api, next } = await mockServer(t);
  const emitter = new EventEmitter();
  const changes = on(emitter, 'change');
  const source = {
    resource: PODS,
    selectors: { labelSelector: 'a=b' },
    project: ({ metadata }) => {
      assert.notEqual(metadata.uid, 'unreadable');
      return `${metadata.uid}@${metadata.resourceVersion}`;
    },
    onChange: (...change) => emitter.emit('change', ...change),
  };
  const reflector = new Reflector(api, source, pino({ level: 'silent' }));
  const stop = new AbortController();
  const done = reflector.run(stop.signal);
  t.after(() => stop.abort());
  return { reflector, next, emitter, stop, done, change: async () => (await changes.next()).value };
}

/** Gives the first watch, after a list that held a@1. */
async function watching(t) {
  const started = await start(t);
  (await started.next()).answer(page('5', [object('a', '1')]));
  await started.change();
  return { ...started, watch: await started.next() };
}

test('it is synced only by a whole list, and selects in list and watch alike', async (t) => {
  const { reflector, next } = await start(t);
  let synced = false;
  void reflector.synced.then(() => (synced = true));
  (await next()).answer({}, 500);
  (await next()).answer(page('5', [object('a', '1')], 'more'));
  const second = await next();
  assert.deepEqual([synced, second.query.continue, second.query.labelSelector], [false, 'more', 'a=b']);
  second.answer(page('5', [object('b', '2')]));
  const { query } = await next();
  assert.deepEqual(
    [synced, query.watch, query.resourceVersion, query.labelSelector],
    [true, 'true', '5', 'a=b'],
  );
  assert.deepEqual([...reflector.items.values()], ['a@1', 'b@2']);
});

test('after a reset it resumes from the last event or bookmark', async (t) => {
  const { watch, next, change } = await watching(t);
  watch.send('DELETED', object('a', '6'));
  assert.deepEqual(await change(), ['a@1', undefined, 'a@6']);
  watch.response.socket.resetAndDestroy();
  const second = await next();
  assert.equal(second.query.resourceVersion, '6');
  second.send('BOOKMARK', { metadata: { resourceVersion: '9' } });
  second.response.end();
  assert.equal((await next()).query.resourceVersion, '9');
});

for (const [fault, cause] of Object.entries({
  'an expired version': ({ watch }) => watch.send('ERROR', { code: 410, message: 'too old' }),
  'a restored etcd': ({ watch }) => watch.answer({ message: 'Timeout: Too large resource version: 5' }, 504),
  'a handler that throws': ({ watch, emitter }) => {
    emitter.prependOnceListener('change', () => assert.fail('a bug'));
    watch.send('MODIFIED', object('a', '1'));
  },
})) {
  test(`after ${fault} it lists again, and a pod made anew is a removal and an addition`, async (t) => {
    const started = await watching(t);
    cause(started);
    const list = await started.next();
    assert.equal(list.query.watch, undefined);
    list.answer(page('20', [object('b', '19')]));
    assert.deepEqual(await started.change(), ['a@1', undefined, undefined]);
    assert.deepEqual(await started.change(), [undefined, 'b@19', undefined]);
  });
}

test('an object that cannot be read is left out, and stops neither list nor watch', async (t) => {
  const { reflector, next, change } = await start(t);
  (await next()).answer(page('5', [object('unreadable', '1'), object('a', '2')]));
  await change();
  const watch = await next();
  watch.send('MODIFIED', object('unreadable', '6'));
  watch.send('ADDED', object('b', '7'));
  await change();
  assert.deepEqual([...reflector.items.values()], ['a@2', 'b@7']);
});

test('once stopped, it is not revived by its own abort', async (t) => {
  const { watch, stop, done, change, reflector } = await watching(t);
  watch.send('MODIFIED', object('a', '6'));
  await change();
  stop.abort();
  await done;
  assert.deepEqual([...reflector.items.values()], ['a@6']);
});

for (const [form, refuse] of Object.entries({
  'a status': (watch) => watch.response.writeHead(429, { 'Retry-After': '1' }).end(),
  'an event': (watch) => watch.send('ERROR', { code: 429, details: { retryAfterSeconds: 1 } }),
})) {
  test(`after a 429 as ${form} it waits as asked, and resumes without a list`, async (t) => {
    const { watch, next } = await watching(t);
    refuse(watch);
    const refusedAt = performance.now();
    const { query } = await next();
    assert.ok(performance.now() - refusedAt >= 990);
    assert.deepEqual([query.watch, query.resourceVersion], ['true', '5']);
  });
}

test('a 429 in the middle of a list does not start it over', async (t) => {
  const { next } = await start(t);
  (await next()).answer(page('5', [], 'more'));
  (await next()).answer({}, 429);
  assert.equal((await next()).query.continue, 'more');
});

test('the refusals of a server that starts cause no list', async (t) => {
  const started = await watching(t);
  let { watch } = started;
  for (const status of [403, 503, 504]) {
    watch.answer({}, status);
    watch = await started.next();
    assert.deepEqual([watch.query.watch, watch.query.resourceVersion], ['true', '5']);
  }
});

test('contact is broken by an error or a slow reopening, but not by the regular end of a watch', async (t) => {
  const { reflector, next, change, watch: first } = await watching(t);
  let version = 5;
  const open = async (watch) => (watch.send('MODIFIED', object('a', `${++version}`)), await change(), watch);
  assert.equal(reflector.unbrokenSince, undefined);
  await open(first);
  const since = reflector.unbrokenSince;
  assert.ok(since > 0);

  first.response.end();
  const second = await open(await next());
  assert.equal(reflector.unbrokenSince, since);

  second.response.socket.resetAndDestroy();
  const third = await next();
  assert.equal(reflector.unbrokenSince, undefined);
  await open(third);
  const afterReset = reflector.unbrokenSince;
  assert.ok(afterReset > since);

  third.response.end();
  const fourth = await next();
  const now = performance.now.bind(performance);
  t.mock.method(performance, 'now', () => now() + 2001);
  assert.equal(reflector.unbrokenSince, undefined);
  await open(fourth);
  assert.ok(reflector.unbrokenSince > afterReset + 2000);
});

test('a new list stores changes page by page, and removals only at its end', async (t) => {
  const { watch, next, change, reflector } = await watching(t);
  watch.send('ADDED', object('b', '6'));
  await change();
  watch.send('ERROR', { code: 410 });
  (await next()).answer(page('20', [object('c', '18'), object('a', '19')], 'more'));
  const last = await next();
  assert.deepEqual([...reflector.items.values()], ['a@19', 'b@6']);
  last.answer(page('20', []));
  await next();
  assert.deepEqual([...reflector.items.values()], ['a@19', 'c@18']);
});
