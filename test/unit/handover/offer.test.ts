/** The races of a held write and of a standing offer, which a real cluster cannot be made to show on demand. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { slimPod } from '../../../src/cluster/cache/slim-pod.ts';
import { Holders } from '../../../src/holder/holders.ts';
import { Bids } from '../../../src/offer/bids.ts';
import { Offers } from '../../../src/offer/offers.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { createMetrics } from '../../../src/observe/metrics.ts';
import { handOver } from '../../../src/webhook/leases.ts';
import { DELETING, ended, pod } from '../fixtures.ts';
import {
  acquired,
  deleted,
  held,
  HOLDER,
  LEADER,
  micro,
  offered,
  ours,
  released,
  throughChain,
  waiter,
  withSpec,
} from './fixtures.ts';
import { mockClocks } from '../clocks.ts';
import { FencedLocks } from '../../../src/fence/fenced-locks.ts';

const leaving = (mode, more) => waiter({ mode, metadata: deleted(), ...more });
const exited = (at = 102) => leaving('after-exit', { state: ended(0, at), status: { phase: 'Failed' } });
const bidder = (name, metadata) =>
  pod({ name, metadata: { labels: ours({ election: 'pre-stop' }), ...metadata } });
const GRANTED = { wait: 'granted', waitUntil: '2100-01-01T00:00:00Z', locks: [] };

/** A replica whose cache and server agree at first. `acts` lists what it does to the cluster, in order. */
function setUp(leader = leaving('pre-stop'), leases = [offered('7')]) {
  const server = { objects: new Map(), allowed: true, proves: true, fenced: false };
  const [acts, patches, reports] = [[], [], []];
  const api = {
    get: async (path) => server.objects.get(path.split('/').at(-1)),
    create: async (_path, { spec }) => ({
      status: { allowed: server.allowed && spec.resourceAttributes.resource === 'leases' },
    }),
    patch: async (path, body) => {
      acts.push(body.spec?.stop ? 'stop' : `patch ${path.split('/').at(-1)}`);
      patches.push(body);
      if (body.spec?.stop) show(record({ ...GRANTED, stop: true }));
      server.onPatch?.();
      return {};
    },
  };
  const fence = {
    isFenced: () => server.fenced,
    raise: async (_uid, entry) => {
      acts.push(`fence ${entry.locks}`);
      server.fenced = !server.fenceFault;
      return server.fenceFault;
    },
    prove: async () => acts.push('prove') && server.proves,
  };
  const [config, log] = [parseConfig(''), pino({ level: 'silent' })];
  const cache = new ClusterCache(api, config, log);
  const report = async (_claim, outcome, { reason }) => reports.push(`${outcome} ${reason}`);
  const context = {
    ...{ api, config, log, cache, fence, reporter: { report } },
    ...{ holders: new Holders(api, config, cache), metrics: createMetrics(new Registry()) },
  };
  Object.defineProperty(cache, 'gateInPlace', { get: () => !server.gateMissing });
  const fencedLocks = new FencedLocks(context, { open: report });
  const offers = new Offers(context, fencedLocks);
  const bids = new Bids(context, offers);

  /** `store` changes the server alone, and `show` the cache too. */
  const store = (object) => server.objects.set(object.metadata.name, object);
  const show = (object) => {
    store(object);
    const { uid, name } = object.metadata;
    if (object.status) return cache.pods.accept(cache.pods.get(uid)?.pod, slimPod(object));
    if (name === LEADER) return cache.leaders.set(name, object);
    const before = cache.locks.lease(`ns/${name}`);
    cache.locks.accept(before, readLease(object));
    offers.onLock(before, cache.locks.lease(`ns/${name}`));
  };
  [leader, bidder('next'), bidder('third'), record(GRANTED), ...leases].forEach(show);

  const handler = handOver({ handOver: (...args) => bids.answer(...args) });
  /** Sends a review of an acquisition of `read`, and gives the version that is signed off, if any. */
  const ask = async ({ read = offered('7'), old = read, by = 'next', timeoutMs, dryRun, hasHungUp } = {}) => {
    const extra = {
      'authentication.kubernetes.io/pod-uid': [`uid-${by}`],
      'authentication.kubernetes.io/pod-name': [by],
    };
    const userInfo = { username: 'system:serviceaccount:ns:web', extra };
    const request = { kind: { kind: 'Lease' }, oldObject: old, userInfo, dryRun };
    const review = async (object, call) => {
      const { patch = [] } = await handler({ ...request, object }, call);
      return { ...object, metadata: patch[0]?.value ?? object.metadata };
    };
    const stored = await throughChain(acquired(read, by), review, timeoutMs, hasHungUp);
    return stored.metadata.annotations['lease-handoff.io/signed-off'];
  };
  return { server, acts, patches, reports, offers, fencedLocks, cache, store, show, ask };
}

function record(spec) {
  return { metadata: { name: LEADER }, spec };
}

const FENCED = [`fence ns/lock=${HOLDER}`, 'prove'];
/** The least that a write is held for. */
const BRIEFLY = { timeoutMs: 1000 };

describe('a bid', { concurrency: true }, () => {
  test("pre-stop: is signed off after a fence that names the stamp's holder, and its proof", async () => {
    const { ask, acts } = setUp();
    assert.deepEqual([await ask(), acts], ['7', FENCED]);
  });

  for (const [title, fault] of Object.entries({
    'the fence cannot be raised': { fenceFault: { reason: 'fence-full' } },
    'the fence is not proven': { proves: false },
  })) {
    test(`pre-stop: waits for the exit instead if ${title}`, async () => {
      const { ask, acts, server } = setUp();
      Object.assign(server, fault);
      assert.deepEqual([await ask(BRIEFLY), acts.at(-1)], [undefined, 'stop']);
    });
  }

  test('after-exit: is signed off once the exit shows, with no fence', async () => {
    const { ask, acts, server, show } = setUp(leaving('after-exit'));
    assert.equal(await ask(BRIEFLY), undefined);
    server.onPatch = () => show(exited());
    assert.deepEqual([await ask(), [...new Set(acts)]], ['7', ['stop']]);
  });

  test('weighs an exit anew against a version that was renewed after it', async () => {
    const restarted = waiter({ mode: 'after-exit', metadata: deleted(), state: ended(0, 102) });
    const renewed = offered('8', { renewed: 110 });
    const { ask } = setUp(restarted, [renewed]);
    assert.equal(await ask(), '7');
    assert.equal(await ask({ old: renewed, ...BRIEFLY }), undefined);
  });

  test('with a stale oldObject is signed off for that version only, and then rebased', async () => {
    const { ask, store } = setUp();
    store(offered('8', { renewed: 101 }));
    assert.deepEqual([await ask(), await ask({ old: offered('8', { renewed: 101 }) })], ['7', '8']);
  });

  for (const [whose, release] of Object.entries({
    our: released('8'),
    "the app's": released('8', offered),
  })) {
    test(`that ${whose} release overtakes is signed off at both calls`, async () => {
      const { ask, acts, server, show } = setUp(leaving('after-exit'));
      server.onPatch = () => show(release);
      assert.deepEqual([await ask(), await ask({ old: release }), acts], ['7', '8', ['stop']]);
    });
  }

  test('that a withdrawal overtakes is not signed off', async () => {
    const { ask, server, show } = setUp(leaving('after-exit'));
    server.onPatch = () => [held('8'), exited()].forEach(show);
    assert.equal(await ask(), undefined);
  });

  test('of two, both name one version, and the one that loses is not rebased', async () => {
    const { ask, show, acts } = setUp();
    assert.deepEqual(await Promise.all([ask(), ask({ by: 'third' })]), ['7', '7']);
    const won = acquired(held('8'));
    show(won);
    acts.length = 0;
    assert.deepEqual(
      [await ask({ by: 'third' }), await ask({ by: 'third', old: won })],
      [undefined, undefined],
    );
    assert.deepEqual(acts, []);
  });

  test('whose pod is deleted while it is held is not signed off', async () => {
    const { ask, server, show } = setUp(leaving('after-exit'));
    server.onPatch = () => [bidder('next', DELETING), exited()].forEach(show);
    assert.equal(await ask(), undefined);
  });

  const ofAnother = offered('8');
  ofAnother.metadata.labels['lease-handoff.io/offered'] = 'uid-third';
  ofAnother.metadata.annotations = ours({ holder: `uid-third/${ofAnother.spec.acquireTime}/third` });
  const unlabelled = waiter({ metadata: { ...deleted(), labels: {} } });
  // Each is true on the server only. A made-up review looks the same as a real one that has been overtaken.
  for (const [title, arrange] of Object.entries({
    'the Lease is not offered': ({ store }) => store(held('7')),
    'the Lease is gone': ({ server }) => server.objects.delete('lock'),
    'the Lease is offered by another pod': ({ store }) => store(ofAnother),
    'the pod is not being deleted': ({ store }) => store(waiter()),
    'the pod has no hook that waits': ({ store }) => store(leaving('pre-stop', { flags: [] })),
    'the pod has lost its label': ({ store }) => store(unlabelled),
    'the pod may not write the Lease': ({ server }) => (server.allowed = false),
    'the bidder is being deleted': ({ store }) => store(bidder('next', DELETING)),
    'the bidder is gone': ({ server }) => server.objects.delete('next'),
    'the bidder has been replaced': ({ store }) => store(bidder('next', { uid: 'a namesake' })),
  })) {
    test(`stops nobody if ${title}`, async () => {
      const scene = setUp();
      arrange(scene);
      assert.deepEqual([await scene.ask(BRIEFLY), scene.acts], [undefined, []]);
    });
  }

  test('stops nobody once its caller has hung up, and is held no longer', async () => {
    const late = setUp();
    assert.deepEqual([await late.ask({ hasHungUp: () => true }), late.acts], [undefined, []]);
    const { ask, acts } = setUp(leaving('after-exit'));
    assert.deepEqual([await ask({ hasHungUp: () => acts.length > 0 }), acts], [undefined, ['stop']]);
  });

  test('stops nobody in a dry run', async () => {
    const { ask, acts } = setUp();
    assert.deepEqual([await ask({ dryRun: true }), acts], [undefined, []]);
  });

  test('by a pod that is being deleted is not rebased onto a release', async () => {
    const { ask, store } = setUp(exited(), [released('8')]);
    store(bidder('next', DELETING));
    assert.equal(await ask({ old: released('8') }), undefined);
  });
});

describe('an offer that is no longer renewed', () => {
  /** A bid that is not held, since it asks for no duration. */
  const glance = (ask) =>
    ask({ read: withSpec(offered('7'), { leaseDurationSeconds: 0 }), old: offered('7') });

  test('goes to a bid at its expiry if the leader fell silent by itself', async (t) => {
    mockClocks(t);
    const { ask, acts, show } = setUp(leaving('after-exit'));
    show(offered('7'));
    t.mock.timers.tick(14_999);
    assert.equal(await glance(ask), undefined);
    t.mock.timers.tick(1);
    assert.deepEqual([await glance(ask), acts], ['7', []]);
  });

  test('waits out the own grace period of a leader that was told to stop, and keeps the gate shut', async (t) => {
    mockClocks(t);
    const { ask, acts, offers, patches } = setUp(leaving('after-exit'));
    assert.deepEqual([await glance(ask), acts], [undefined, ['stop']]);
    t.mock.timers.tick(33_999);
    assert.equal(await glance(ask), undefined);
    await offers.reconcile('ns/lock');
    assert.deepEqual(patches.at(-1).metadata.annotations, ours({ until: micro(99 + 34 + 30) }));
    t.mock.timers.tick(1);
    assert.equal(await glance(ask), '7');
  });

  test('stands through an uninstall while that leader drains', async (t) => {
    mockClocks(t);
    const { ask, offers, patches, server, cache } = setUp(leaving('after-exit'));
    await glance(ask);
    server.gateMissing = true;
    cache.leaders.clear();
    for (const ms of [0, 2000]) {
      t.mock.timers.tick(ms);
      await offers.reconcile('ns/lock');
    }
    assert.deepEqual(patches, [{ spec: { stop: true } }]);
  });

  for (const seconds of [3600, -3600]) {
    test(`expires neither sooner nor later if the wall clock steps by ${seconds} s`, async (t) => {
      const stepClock = mockClocks(t);
      const { ask } = setUp(leaving('after-exit'));
      t.mock.timers.tick(14_000);
      stepClock(seconds);
      assert.equal(await glance(ask), undefined);
      t.mock.timers.tick(1000);
      assert.equal(await glance(ask), '7');
    });
  }
});

describe("a fenced pod's lock", () => {
  const holders = (patches) => patches.map(({ spec }) => spec?.holderIdentity);
  const after = async (t, { fencedLocks, acts }) => {
    const pause = await fencedLocks.reconcile(LEADER);
    assert.deepEqual(acts, []);
    t.mock.timers.tick(pause);
    return fencedLocks.reconcile(LEADER);
  };
  const [PRE_STOP, AFTER_EXIT] = [leaving('pre-stop'), leaving('after-exit')];

  for (const [title, [leader, lease, proves, written, retries]] of Object.entries({
    'is released after a proof, if it is offered': [PRE_STOP, offered('7'), true, [''], false],
    'and if its shim has left it held': [PRE_STOP, held('7'), true, [''], false],
    'goes back to its holder without a proof': [PRE_STOP, offered('7'), false, [HOLDER], true],
    'and then stays there until there is one': [PRE_STOP, held('7'), false, [], true],
    'goes back to an after-exit pod, which the fence may not stop': [
      AFTER_EXIT,
      offered('7'),
      true,
      [HOLDER],
      false,
    ],
    'and stays with it': [AFTER_EXIT, held('7'), true, [], false],
    'stays with a pod that is not being deleted': [waiter(), held('7'), true, [], false],
  })) {
    test(title, async (t) => {
      mockClocks(t);
      const scene = setUp(leader, [lease]);
      Object.assign(scene.server, { fenced: true, proves });
      const again = await after(t, scene);
      assert.deepEqual([holders(scene.patches), again !== undefined], [written, retries]);
    });
  }

  test('is freed at once when a bid for another has had the pod fenced', async () => {
    const { ask, fencedLocks, acts, patches } = setUp(undefined, [
      offered('7'),
      offered('5', { name: 'other' }),
    ]);
    await ask();
    await fencedLocks.reconcile(LEADER);
    assert.deepEqual([acts.at(-1), holders(patches)], ['patch other', ['']]);
  });
});

describe('a standing offer', () => {
  const DECLINED = record({ wait: 'declined', waitReason: 'no-successor', locks: [] });
  const holders = (patches) => patches.map(({ spec }) => spec?.holderIdentity);

  test('is not withdrawn by a replica that has not seen the leave to wait', async () => {
    const { offers, show, store, acts } = setUp();
    show(record({ wait: 'possible' }));
    store(record(GRANTED));
    assert.ok((await offers.reconcile('ns/lock')) > 0);
    assert.deepEqual(acts, []);
  });

  test('is withdrawn again after a conflict, and reported once the Lease shows it', async () => {
    const { offers, show, server, patches, reports } = setUp();
    show(DECLINED);
    server.onPatch = () => assert.fail(new ApiError(409, 'conflict'));
    assert.ok((await offers.reconcile('ns/lock')) > 0);
    server.onPatch = undefined;
    show(offered('8', { renewed: 101 }));
    assert.equal(await offers.reconcile('ns/lock'), undefined);
    assert.deepEqual(
      [patches.map(({ metadata }) => metadata.resourceVersion), holders(patches)],
      [
        ['7', '8'],
        [HOLDER, HOLDER],
      ],
    );
    assert.deepEqual(reports, ['offered waiting']);
    show(held('9'));
    assert.deepEqual(reports, ['offered waiting', 'withdrawn no-successor']);
  });

  test('is withdrawn without the gate, though the Leader cannot be read', async () => {
    const { offers, server, patches } = setUp();
    server.gateMissing = true;
    server.objects.get = () => assert.fail(new ApiError(403, 'uninstalled'));
    await offers.reconcile('ns/lock');
    assert.deepEqual(holders(patches), [HOLDER]);
  });

  test('leaves a label behind that is removed with no change of holder', async () => {
    const { offers, patches } = setUp(undefined, [released('8', offered)]);
    await offers.reconcile('ns/lock');
    assert.deepEqual([patches[0].metadata.labels, holders(patches)], [ours({ offered: null }), [undefined]]);
  });

  test('is reported as handed over when another holder follows it', () => {
    const { show, reports } = setUp();
    show(acquired(held('8')));
    assert.deepEqual(reports, ['offered waiting', 'handed-over successor-asked']);
  });
});
