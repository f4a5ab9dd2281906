/** The fence module against an API server that conflicts, fails and hangs on demand. */
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { describe, test } from 'node:test';
import { pino } from 'pino';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { Keeper } from '../../../src/fence/keeper.ts';
import { prove } from '../../../src/fence/proof.ts';
import { Raiser } from '../../../src/fence/raiser.ts';
import { FENCE_LIMIT_BYTES } from '../../../src/fence/rules/entries.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { mockClocks } from '../clocks.ts';
import { monotonicNow } from '../../../src/cluster/client/clock.ts';

const entry = (name, namespace = 'ns') => ({ namespace, name, locks: [`${namespace}/lock=${name}`] });
const later = () => monotonicNow() + 60_000;
const refuse = (status, message = '') => Promise.reject(new ApiError(status, message));

/** A server with one Fence, which honours a version guard. Each of `faults` stands in for one write. */
function setUp(pods = {}, settings = '') {
  const server = { fence: { metadata: { uid: 'first', resourceVersion: '1' }, pods }, writes: 0, faults: [] };
  const change = (more) => {
    const { metadata } = server.fence;
    const merged = Object.entries({ ...server.fence.pods, ...more }).filter(([, value]) => value);
    const resourceVersion = String(Number(metadata.resourceVersion) + 1);
    return (server.fence = { metadata: { ...metadata, resourceVersion }, pods: Object.fromEntries(merged) });
  };
  const api = {
    call: async () => server.fence ?? refuse(404),
    patch: async (_path, { metadata, pods }) => {
      server.writes++;
      server.finalizers = metadata?.finalizers;
      if (server.faults.length > 0) return server.faults.shift()(() => change(pods));
      if (!server.fence) return refuse(404);
      const stale = metadata && metadata.resourceVersion !== server.fence.metadata.resourceVersion;
      return stale ? refuse(409) : change(pods);
    },
  };
  const cache = Object.assign(new EventEmitter(), {
    fence: server.fence,
    fenceInPlace: true,
    pods: new Map(),
  });
  const log = pino({ level: 'silent' });
  const holds = { hold: async () => {} };
  const parts = { api, cache, log, holds, config: parseConfig(settings), installNamespace: 'home' };
  const raiser = new Raiser(parts);
  const raise = async (uid, deadline = later(), wanted = entry(uid)) =>
    (await raiser.raise(uid, wanted, deadline))?.reason;
  return { server, change, parts, raise };
}

describe('raising', () => {
  test('30 pods at once take one write, and those that come meanwhile one more', async () => {
    const { server, raise } = setUp();
    const burst = (prefix) => Promise.all(Array.from({ length: 30 }, (_, i) => raise(prefix + i)));
    let second;
    server.faults.push((write) => ((second = burst('b')), write()));
    assert.deepEqual(new Set([...(await burst('a')), ...(await second)]), new Set([undefined]));
    assert.deepEqual([server.writes, Object.keys(server.fence.pods).length], [2, 60]);
  });

  test("the other replica's entry stands, though the cache has not seen it", async () => {
    const { server, change, raise } = setUp();
    change({ a: entry('theirs') });
    assert.deepEqual(await Promise.all([raise('a'), raise('b')]), [undefined, undefined]);
    assert.deepEqual(server.fence.pods, { a: entry('theirs'), b: entry('b') });
  });

  test('a Fence that was deleted or replaced meanwhile gets no entry', async () => {
    for (const fence of [undefined, { metadata: { uid: 'second', resourceVersion: '9' } }]) {
      const { server, raise } = setUp();
      server.fence = fence;
      assert.equal(await raise('a'), 'fence-missing');
      assert.equal(server.fence?.pods, undefined);
    }
  });

  test('no entry is written before the hold is on, nor under a hold that has ended meanwhile', async () => {
    const { server, change, parts, raise } = setUp();
    const held = [];
    parts.holds.hold = async (hold) => {
      await null;
      held.push([hold, Object.keys(server.fence.pods)]);
      if (held.length > 1) return;
      const metadata = {
        annotations: { 'lease-handoff.io/hold': 'next' },
        finalizers: ['example.com/theirs'],
      };
      Object.assign(change().metadata, metadata);
    };
    assert.equal(await raise('a'), undefined);
    assert.deepEqual(held, [
      ['lease-handoff.io/hold-first', []],
      ['lease-handoff.io/hold-next', []],
    ]);
    assert.deepEqual(server.finalizers, ['example.com/theirs', 'lease-handoff.io/a']);
  });

  test('a policy or a Fence that is being deleted gives no entry, though the cache has not seen that', async () => {
    const [policy, fence] = [setUp(), setUp()];
    policy.parts.holds.hold = () => refuse(422);
    fence.server.fence = {
      metadata: { uid: 'first', resourceVersion: '2', deletionTimestamp: 'now' },
      pods: {},
    };
    for (const { server, raise } of [policy, fence]) {
      assert.equal(await raise('a'), 'fence-missing');
      assert.deepEqual(server.fence.pods, {});
    }
  });

  test('a busy server, a broken connection and a lost answer are all got over', async () => {
    const { server, raise } = setUp();
    const reset = () => Promise.reject(new Error('reset'));
    server.faults.push(
      () => refuse(429),
      () => refuse(500),
      reset,
      (write) => (write(), reset()),
    );
    assert.equal(await raise('a'), undefined);
    assert.deepEqual([server.writes, server.fence.pods], [4, { a: entry('a') }]);
  });

  test('a refusal is not retried, and does not harm the next pod', async () => {
    const { server, raise } = setUp();
    server.faults.push(() => refuse(403));
    assert.deepEqual([await raise('a'), await raise('b')], ['fence-failed', undefined]);
    assert.deepEqual(Object.keys(server.fence.pods), ['b']);
  });

  test('a pod whose time runs out behind a write that hangs is answered, and never fenced', async () => {
    const { server, raise } = setUp();
    let late;
    server.faults.push(async (write) => ((late = await raise('late', monotonicNow() + 250)), write()));
    assert.deepEqual([await raise('a'), late], [undefined, 'fence-failed']);
    assert.equal(await raise('hurried', monotonicNow() + 100), 'fence-failed');
    assert.deepEqual(Object.keys(server.fence.pods), ['a']);
  });

  test('an entry beyond the limit is declined, and crowds out no smaller one', async () => {
    const half = (name) => ({ ...entry(name), locks: ['é'.repeat(FENCE_LIMIT_BYTES / 4)] });
    const { server, raise } = setUp({ old: half('old') });
    const answers = await Promise.all([raise('large', later(), half('large')), raise('small')]);
    assert.deepEqual(answers, ['fence-full', undefined]);
    assert.deepEqual(Object.keys(server.fence.pods), ['old', 'small']);
  });
});

describe('the proof', () => {
  const fenced = () => refuse(403, "ValidatingAdmissionPolicy 'lease-handoff-fence' denied request");
  const proveWith = (faults, deadline = later()) => {
    const { server, parts } = setUp();
    server.faults.push(...faults);
    return prove(parts, [], 'a', deadline);
  };

  test('waits through accepted writes and errors for a refusal by the fence', async () => {
    assert.equal(await proveWith([() => ({}), () => refuse(503), fenced]), true);
  });

  test('is no other refusal, and is not given at the deadline', async () => {
    assert.equal(await proveWith([() => refuse(403, 'cannot impersonate'), fenced]), false);
    assert.equal(await proveWith([], monotonicNow() + 30), false);
  });

  const unproven = () => refuse(422, "ValidatingAdmissionPolicy 'lease-handoff-fence' denied request");
  const failWith = (code) => () => Promise.reject(Object.assign(new Error(code), { code }));
  /** The usual address refuses at once. The other server gives these answers, and the last one from then on. */
  async function proveBeside(answers, deadline = later(), usual = unproven) {
    const { parts } = setUp();
    const marked = [];
    parts.api.patch = async (_path, patch) => (Array.isArray(patch) ? marked.push(...patch) : usual());
    const other = { patch: async () => (answers.length > 1 ? answers.shift() : answers[0])() };
    return { proven: await prove(parts, [other], 'a/b', deadline), marked };
  }

  test('of several servers waits for the one that lags, and then marks the entry', async () => {
    assert.deepEqual(await proveBeside([() => ({}), () => ({}), unproven]), {
      proven: true,
      marked: [{ op: 'add', path: '/pods/a~1b/proven', value: true }],
    });
  });

  test('is not given while one of them accepts the write or is silent', async () => {
    for (const answer of [() => ({}), failWith('ETIMEDOUT'), () => refuse(422, 'some other policy')]) {
      assert.deepEqual(await proveBeside([answer], monotonicNow() + 30), { proven: false, marked: [] });
    }
  });

  test('does not wait for a server that has stopped, but needs one refusal', async () => {
    const stopped = failWith('ECONNREFUSED');
    assert.equal((await proveBeside([stopped])).proven, true);
    assert.equal((await proveBeside([stopped], monotonicNow() + 30, stopped)).proven, false);
  });
});

test('an entry whose pod cannot be looked for is counted, and holds up no other', async (t) => {
  mockClocks(t);
  const stuck = { forbidden: entry('a', 'closed'), unlisted: entry('b', 'other'), nameless: {} };
  const { server, parts } = setUp({ ...stuck, gone: entry('c') }, 'namespaces: [ns, closed]');
  parts.api.get = async (path) => (path.includes('/closed/') ? refuse(403) : undefined);
  const keeper = new Keeper(parts);
  const pass = async (ms) => {
    t.mock.timers.tick(ms);
    await keeper.reconcile();
    parts.cache.fence = server.fence;
    return [keeper.stuck, Object.keys(server.fence.pods)];
  };
  await pass(0);
  assert.deepEqual(await pass(30_000), [3, Object.keys(stuck)]);
  parts.api.get = async () => undefined;
  await pass(10_000);
  assert.deepEqual(await pass(30_000), [2, ['unlisted', 'nameless']]);
});

test('a deleted Fence is made again from its last state and its backup, less the pods that are healthy', async () => {
  const [copied, forged] = [crypto.randomUUID(), crypto.randomUUID()];
  const { parts } = setUp({ uncopied: entry('unreadable') });
  const annotations = {
    [`fenced.lease-handoff.io/${copied}`]: 'ns/draining\nns/lock=draining',
    [`fenced.lease-handoff.io/${forged}`]: 'ns/healthy',
  };
  const objects = {
    home: { annotations },
    draining: { uid: copied, deletionTimestamp: '2030-01-01T00:00:00Z' },
    healthy: { uid: forged },
  };
  const created = [];
  parts.api.create = async (_path, { pods }) => created.push(pods);
  parts.api.get = async (path) => {
    const metadata = objects[path.split('/').at(-1)];
    return metadata ? { metadata } : refuse(500);
  };
  const keeper = new Keeper(parts);
  parts.cache.emit('fence');
  parts.cache.fence = undefined;
  parts.cache.emit('fence');
  await keeper.reconcile();
  assert.deepEqual(created, [{ uncopied: entry('unreadable'), [copied]: entry('draining') }]);
});
