/** Two observers, each with a cache that the test fills by hand, and no machine. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { Holders } from '../../../src/holder/holders.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { CONTROLLER_MANAGER, ELECTION_LABEL } from '../../../src/model/names.ts';
import { HandoverObserver } from '../../../src/observe/observer.ts';
import { parseMetrics } from '../../lab/metrics.ts';
import { mockClocks } from '../clocks.ts';
import { claim, DELETING, lock, pod, stamp, stampedBy, UUID } from '../fixtures.ts';

const enrolled = (name, more = {}) =>
  pod({ name, metadata: { labels: { [ELECTION_LABEL]: 'pre-stop' }, resourceVersion: '1', ...more } });
const [old, next] = [enrolled('web-abc12'), enrolled('web-def34')];
const { uid } = old.metadata;
const held = lock(stampedBy(old));
const offered = { ...held, offer: 'open' };
const freed = lock({ holder: '', writer: CONTROLLER_MANAGER });
const taken = lock({ holder: `web-def34_${UUID}`, ...stampedBy(next) });

function observers(t, { gateInPlace = true } = {}) {
  mockClocks(t, { apis: ['Date', 'setTimeout', 'setInterval'] });
  const [lines, names, stop] = [[], new Set(), new AbortController()];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const api = {
    get: async () => undefined,
    list: async () => [],
    async create(path, { metadata }) {
      if (path.endsWith('/events') && names.has(metadata.name)) throw new ApiError(409, 'it exists');
      names.add(metadata.name);
    },
  };
  const replicas = [0, 1].map(() => {
    const [config, registry] = [parseConfig(''), new Registry()];
    const cache = new ClusterCache(api, config, log);
    Object.defineProperty(cache, 'gateInPlace', { value: gateInPlace });
    Object.defineProperty(cache, 'contactSince', { value: -Infinity });
    const holders = new Holders(api, config, cache);
    const observer = new HandoverObserver({ api, log, cache, holders, registry });
    for (const each of [old, next]) cache.pods.accept(undefined, cache.pods.slim(each));
    observer.start(stop.signal);
    return { cache, holders, observer, registry };
  });
  t.after(() => stop.abort());
  const caches = replicas.map(({ cache }) => cache);
  const w = {
    replicas,
    lines,
    show(after) {
      for (const cache of caches) {
        const before = cache.locks.lease('ns/lock');
        cache.locks.accept(before, after);
        cache.emit('lock', before, cache.locks.lease('ns/lock'));
      }
    },
    delete() {
      for (const { pods } of caches) pods.accept(old, pods.slim(enrolled('web-abc12', DELETING)));
    },
    fence() {
      for (const cache of caches) Object.assign(cache, { fence: { pods: { [uid]: {} } } }).emit('fence');
    },
    leader(spec) {
      for (const cache of caches) cache.leaders.set(uid, { spec });
    },
    /** To the second replica, which is the later to see each change. */
    report: (outcome, reason) =>
      replicas[1].observer.onReport({ outcome, claim: claim(old, [held]), finding: { reason } }),
    /** Lets the time pass, and gives all that has been told. */
    async step(seconds) {
      for (let left = seconds; left > 0; left -= 0.5) await turn().then(() => t.mock.timers.tick(500));
      await turn();
      return lines.map(({ outcome, reason, msg }) =>
        reason ? [outcome ?? [], reason].flat().join(' ') : msg,
      );
    },
  };
  w.show(held);
  return w;
}

describe('a refusal to fence', () => {
  test('is told after 3 s, with its first reason, even if the lock has been freed since', async (t) => {
    const w = observers(t);
    w.report('not-fenced', 'fence-failed');
    assert.deepEqual(await w.step(2.5), []);
    w.report('not-fenced', 'mark-late');
    w.show(freed);
    await w.step(1);
    w.report('not-fenced', 'mark-late');
    assert.deepEqual(await w.step(5), ['not-released fence-failed']);
  });

  test('is not told if the other replica has raised the fence', async (t) => {
    const w = observers(t);
    w.report('not-fenced', 'fence-failed');
    await w.step(1);
    w.fence();
    assert.deepEqual(await w.step(5), []);
  });

  test('at a liveness kill is told only if the pod still holds the lock', async (t) => {
    const w = observers(t);
    w.report('not-fenced', 'not-deleting');
    w.show(freed);
    assert.deepEqual(await w.step(20), []);
    w.show(held);
    w.report('not-fenced', 'not-deleting');
    assert.deepEqual(await w.step(3), ['not-released not-deleting']);
  });
});

describe('a withdrawal', () => {
  test('is told once it shows, by the replica that knows its reason', async (t) => {
    const w = observers(t);
    w.show(offered);
    w.report('withdrawn', 'retake-overdue');
    assert.deepEqual(await w.step(2), ['offered waiting']);
    w.show(held);
    assert.deepEqual(await w.step(2), ['offered waiting', 'withdrawn retake-overdue']);
  });

  test('is not told if a successor came first', async (t) => {
    const w = observers(t);
    w.show(offered);
    w.report('withdrawn', 'wait-over');
    w.show(taken);
    assert.deepEqual(await w.step(2), ['offered waiting', 'handed-over successor-asked']);
  });

  const unexplained = {
    'no-successor': [{ waitReason: 'no-successor', waitUntil: stamp(99) }, false],
    'wait-over': [{ waitUntil: stamp(99) }, false],
    'gate-missing': [{ waitUntil: stamp(200) }, false],
    'offer-ended': [undefined, true],
  };
  for (const [reason, [spec, gateInPlace]] of Object.entries(unexplained)) {
    test(`that nobody has reported can be put down to ${reason}`, async (t) => {
      const w = observers(t, { gateInPlace });
      w.show(offered);
      if (spec) w.leader(spec);
      w.show(held);
      assert.deepEqual(await w.step(2), ['offered waiting', `withdrawn ${reason}`]);
    });
  }
});

test('a pod that does not wait is told of once, unless it has offered the lock', async (t) => {
  const w = observers(t);
  w.report('not-waiting', 'no-successor');
  w.report('not-waiting', 'no-successor');
  await w.step(1);
  w.show(offered);
  w.report('not-waiting', 'wait-over');
  assert.deepEqual(await w.step(1), ['not-waiting no-successor', 'offered waiting']);
});

test('the gap of an offer runs from the fence, even one that shows before the deletion', async (t) => {
  const w = observers(t);
  w.show(offered);
  w.fence();
  await w.step(0.5);
  w.delete();
  await w.step(1);
  w.show(taken);
  assert.deepEqual(await w.step(1), ['offered waiting', 'handed-over successor-asked', 'taken-over']);
  const metrics = parseMetrics((await Promise.all(w.replicas.map((r) => r.registry.metrics()))).join('\n'));
  const figures = [
    w.lines.at(-1).leaderlessSeconds,
    metrics.sum('lease_handoff_gap_seconds_sum', { via: 'offer' }),
    metrics.sum('lease_handoff_leaderless_seconds_sum'),
    metrics.sum('lease_handoff_workload_leaderless_seconds_total'),
  ];
  assert.deepEqual(figures, [1.5, 1.5, 1.5, 1.5]);
});

test('a fault is logged, and never thrown into a watch', async (t) => {
  const w = observers(t);
  t.mock.method(w.replicas[0].holders, 'presume', () => assert.fail('broken'));
  w.show(offered);
  assert.deepEqual(await w.step(0), ['could not observe a handover', 'offered waiting']);
});
