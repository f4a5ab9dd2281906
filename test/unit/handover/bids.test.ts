/** The races of a held bid. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { mockClocks } from '../clocks.ts';
import { DELETING, ended } from '../fixtures.ts';
import {
  acquired,
  deleted,
  exited,
  GRANTED,
  held,
  HOLDER,
  leaving,
  micro,
  offered,
  ours,
  released,
  waiter,
  withSpec,
} from './fixtures.ts';
import { bidder, replica, settle } from './replica.ts';

/** A standing offer. The clock stands still, except while a bid with a timeout is held. */
async function setUp(t, leader = leaving('pre-stop'), leases = [offered('7')]) {
  const stepClock = mockClocks(t);
  const scene = replica(t, [leader, GRANTED, ...leases]);
  await scene.look();
  async function ask(options?) {
    const clock = options?.timeoutMs && setInterval(() => t.mock.timers.tick(100), 20);
    return scene.ask(options).finally(() => clearInterval(clock));
  }
  return { ...scene, ask, stepClock };
}

const FENCED = [`fence ns/lock=${HOLDER}`, 'prove'];
/** The least that a write is held for. */
const BRIEFLY = { timeoutMs: 1000 };

describe('a bid', () => {
  test("pre-stop: is signed off after a fence that names the stamp's holder, and its proof", async (t) => {
    const { ask, acts } = await setUp(t);
    assert.deepEqual([await ask(), acts], ['7', FENCED]);
  });

  for (const [title, fault] of Object.entries({
    'the fence cannot be raised': { fenceFault: { reason: 'fence-full' } },
    'the fence is not proven': { proves: false },
  })) {
    test(`pre-stop: waits for the exit instead if ${title}`, async (t) => {
      const { ask, acts, server } = await setUp(t);
      Object.assign(server, fault);
      assert.deepEqual([await ask(BRIEFLY), acts.includes('stop')], [undefined, true]);
    });
  }

  test('after-exit: is signed off once the exit shows, with no fence', async (t) => {
    const { ask, acts, show } = await setUp(t, leaving('after-exit'));
    assert.equal(await ask(BRIEFLY), undefined);
    const signedOff = ask();
    await settle();
    show(exited());
    assert.deepEqual([await signedOff, acts[0]], ['7', 'stop']);
    assert.ok(!acts.includes('prove'));
  });

  test('weighs an exit anew against a version that was renewed after it', async (t) => {
    const restarted = waiter({ mode: 'after-exit', metadata: deleted(), state: ended(0, 102) });
    const renewed = offered('8', { renewed: 110 });
    const { ask, show } = await setUp(t, leaving('after-exit'), [renewed]);
    show(restarted);
    assert.equal(await ask(), '7');
    assert.equal(await ask({ old: renewed, ...BRIEFLY }), undefined);
  });

  test('with a stale oldObject is signed off for that version only, and then rebased', async (t) => {
    const { ask, store } = await setUp(t);
    store(offered('8', { renewed: 101 }));
    assert.deepEqual([await ask(), await ask({ old: offered('8', { renewed: 101 }) })], ['7', '8']);
  });

  for (const [whose, release] of Object.entries({
    our: released('8'),
    "the app's": released('8', offered),
  })) {
    test(`that ${whose} release overtakes is signed off at both calls`, async (t) => {
      const { ask, acts, server, show } = await setUp(t, leaving('after-exit'));
      server.onStop = () => show(release);
      assert.deepEqual([await ask(), await ask({ old: release }), acts[0]], ['7', '8', 'stop']);
    });
  }

  test('that a withdrawal overtakes is not signed off', async (t) => {
    const { ask, server, show } = await setUp(t, leaving('after-exit'));
    server.onStop = () => [held('8'), exited()].forEach(show);
    assert.equal(await ask(), undefined);
  });

  test('of two, both name one version, and the one that loses is not rebased', async (t) => {
    const { ask, show, acts } = await setUp(t);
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

  test('whose pod is deleted while it is held is not signed off', async (t) => {
    const { ask, server, show } = await setUp(t, leaving('after-exit'));
    server.onStop = () => [bidder('next', DELETING), exited()].forEach(show);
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
    test(`stops nobody if ${title}`, async (t) => {
      const scene = await setUp(t);
      arrange(scene);
      assert.deepEqual(
        [await scene.ask(BRIEFLY), scene.acts.filter((act) => act !== 'withdraw lock')],
        [undefined, []],
      );
    });
  }

  test('stops nobody once its caller has hung up', async (t) => {
    const late = await setUp(t);
    assert.deepEqual([await late.ask({ hasHungUp: () => true }), late.acts], [undefined, []]);
  });

  test('is held no longer once its caller hangs up', async (t) => {
    const { ask, acts } = await setUp(t, leaving('after-exit'));
    assert.deepEqual([await ask({ hasHungUp: () => acts.length > 0 }), acts], [undefined, ['stop']]);
  });

  test('is refused at once if the leader cannot be told to stop', async (t) => {
    const { ask, server } = await setUp(t, leaving('after-exit'));
    server.onStop = () => assert.fail('the API server is busy');
    assert.equal(await ask(), undefined);
  });

  test('stops nobody in a dry run', async (t) => {
    const { ask, acts } = await setUp(t);
    assert.deepEqual([await ask({ dryRun: true }), acts], [undefined, []]);
  });

  test('by a pod that is being deleted is not rebased onto a release', async (t) => {
    const { ask, store } = await setUp(t, exited(), [released('8')]);
    store(bidder('next', DELETING));
    assert.equal(await ask({ old: released('8') }), undefined);
  });
});

describe('an offer that is no longer renewed', () => {
  const failToWithdraw = () => assert.fail('the API server is busy');
  /** A bid that is not held, since it asks for no duration. */
  const glance = (ask) =>
    ask({ read: withSpec(offered('7'), { leaseDurationSeconds: 0 }), old: offered('7') });

  test('goes to a bid at its expiry if the leader fell silent by itself', async (t) => {
    const { ask, acts, server } = await setUp(t, leaving('after-exit'));
    server.onPatch = failToWithdraw;
    t.mock.timers.tick(14_999);
    assert.equal(await glance(ask), undefined);
    t.mock.timers.tick(1);
    assert.deepEqual([await glance(ask), acts.includes('stop')], ['7', false]);
  });

  test('waits out the own grace period of a leader that was told to stop, and keeps the gate shut', async (t) => {
    const { ask, acts, look, patches } = await setUp(t, leaving('after-exit'));
    assert.deepEqual([await glance(ask), acts], [undefined, ['stop']]);
    t.mock.timers.tick(33_999);
    assert.equal(await glance(ask), undefined);
    await look();
    assert.deepEqual(patches.at(-1).metadata.annotations, ours({ until: micro(99 + 34 + 30) }));
    t.mock.timers.tick(1);
    assert.equal(await glance(ask), '7');
  });

  test('stands through an uninstall while that leader drains', async (t) => {
    const { ask, look, patches, server, cache } = await setUp(t, leaving('after-exit'));
    await glance(ask);
    server.gateMissing = true;
    cache.leaders.clear();
    for (const ms of [0, 2000]) {
      t.mock.timers.tick(ms);
      await look();
    }
    assert.deepEqual(patches, []);
  });

  for (const seconds of [3600, -3600]) {
    test(`expires neither sooner nor later if the wall clock steps by ${seconds} s`, async (t) => {
      const { ask, stepClock, server } = await setUp(t, leaving('after-exit'));
      server.onPatch = failToWithdraw;
      t.mock.timers.tick(14_000);
      stepClock(seconds);
      assert.equal(await glance(ask), undefined);
      t.mock.timers.tick(1000);
      assert.equal(await glance(ask), '7');
    });
  }
});
