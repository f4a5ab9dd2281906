/** Each path through the machine, and what happens where the cache lags or a write meets a conflict. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { ended, pod } from '../fixtures.ts';
import {
  acquired,
  deleted,
  exited,
  GRANTED,
  held,
  HOLDER,
  LEADER,
  leaving,
  marked,
  micro,
  offered,
  ours,
  released,
  waiter,
  withSpec,
} from './fixtures.ts';
import { replicaInTime as setUp, settle } from './replica.ts';

const FENCE = `fence ns/lock=${HOLDER}`;
const FOR_OFFER = { asks: '/wait', deadline: 105 };
const plain = (metadata = deleted()) => waiter({ flags: [], metadata });

async function started(t, objects, faults?) {
  const scene = setUp(t, objects, faults);
  await scene.look();
  return scene;
}

describe('the phases', () => {
  async function through(t, first, ...steps) {
    const scene = await started(t, [first, held('6')]);
    for (const step of steps) {
      if (typeof step === 'function') await step(scene);
      else scene.show(step);
      await settle();
    }
    return [scene.phases.join(' '), scene.acts];
  }
  const bid = ({ ask }) => void ask({ read: offered('8') });

  test('of the hook', async (t) => {
    assert.deepEqual(await through(t, plain({}), plain(), marked(held('7')), released('8')), [
      'leading stopping fenced',
      [FENCE],
    ]);
  });

  test('of an offer in pre-stop', async (t) => {
    const steps = [leaving('pre-stop'), marked(held('7'), FOR_OFFER), bid, acquired(held('9'))];
    assert.deepEqual(await through(t, waiter(), ...steps), [
      'leading stopping offered asked fenced',
      ['offer lock', FENCE, 'prove'],
    ]);
  });

  test('of an offer in after-exit, whose successor has gone away', async (t) => {
    const steps = [leaving('after-exit'), marked(held('7'), FOR_OFFER), bid, exited()];
    assert.deepEqual(await through(t, waiter({ mode: 'after-exit' }), ...steps), [
      'leading stopping offered asked exiting',
      ['offer lock', 'stop', 'release lock'],
    ]);
  });

  test('of a crash', async (t) => {
    const crashed = waiter({ state: ended(0, 100) });
    assert.deepEqual(await through(t, waiter(), crashed), ['leading', ['release lock']]);
  });

  test('show in the Leader once they have lasted', async (t) => {
    const { show, pass, records } = await started(t, [plain({}), held('6')]);
    await pass(5);
    show(plain());
    await settle();
    await pass(4.9);
    assert.deepEqual(
      records.map(({ phase }) => phase),
      ['leading'],
    );
    await pass(0.2);
    assert.equal(records.at(-1).phase, 'stopping');
  });
});

describe('a mark for the fence', () => {
  test('fences a pod whose deletion the cache has not seen', async (t) => {
    const { store, look, acts, reports } = setUp(t, [plain({}), marked(held('7'))]);
    store(plain());
    await look();
    assert.deepEqual([acts, reports], [[FENCE], []]);
  });

  const afterExit = waiter({ mode: 'after-exit', flags: [], metadata: deleted() });
  for (const [reason, [leader, mark, faults, acts = []]] of Object.entries<any>({
    'not-deleting': [plain({}), {}, {}, ['decline lock']],
    'not-holder': [plain(), {}, { allowed: false }],
    'not-pre-stop': [afterExit],
    'fence-missing': [plain(), {}, { fenceMissing: true }],
    'mark-late': [plain(), { deadline: 100.499 }],
    'clock-skew': [plain(), { deadline: 102.001 }],
    'fence-full': [plain(), {}, { fenceFault: { reason: 'fence-full' } }, [FENCE]],
  })) {
    test(`fences nobody, and is removed after 3 s: ${reason}`, async (t) => {
      const scene = await started(t, [leader, marked(held('7'), mark)], faults);
      await scene.pass(2.9);
      assert.deepEqual([scene.acts, scene.reports[0]], [acts, `not-fenced ${reason}`]);
      await scene.pass(0.2);
      assert.deepEqual(scene.patches.at(-1).metadata.annotations, ours({ leaving: null, declined: null }));
    });
  }

  test('fences nobody on a right that is only remembered', async (t) => {
    const { server, show, acts } = await started(t, [plain(), held('6')]);
    server.allowed = false;
    show(marked(held('7')));
    await settle();
    assert.deepEqual(acts, []);
  });

  test('never fences while the shim may free a lock that a rival could hold', async (t) => {
    const other = withSpec(held('3', { name: 'other' }), { holderIdentity: 'web-0' });
    other.metadata.annotations = ours({ holder: `${LEADER}/${micro(10)}/web-0` });
    const leader = plain();
    leader.spec.hostname = 'web-0';
    const { server, show, acts, reports, pass } = await started(t, [leader, held('6'), other]);
    server.unlabelled = [
      pod({ name: 'web-0', spec: { serviceAccountName: leader.spec.serviceAccountName } }),
    ];
    show(marked(held('7')));
    await pass(1);
    assert.deepEqual([acts, reports[0]], [[], 'not-fenced rival-pod']);
  });

  test('waits for no webhook and no node', async (t) => {
    const { server, show, acts } = await started(t, [leaving('pre-stop'), held('6')], { webhookAway: true });
    server.onGet = (path) => assert.doesNotMatch(path, /nodes/);
    server.onDryRun = () => assert.fail('the webhook was probed');
    show(marked(held('7')));
    await settle();
    assert.deepEqual(acts, [FENCE]);
  });

  test('is declined once a second at most while the cache lags', async (t) => {
    const { store, look, pass, acts } = setUp(t, [plain({}), marked(held('7'))]);
    store(marked(held('8')));
    await look();
    await pass(1.5);
    assert.ok(acts.length <= 3, acts.join());
  });

  test('ends an offer first', async (t) => {
    const { acts, leader } = await started(t, [leaving('pre-stop'), GRANTED, marked(offered('7'))]);
    assert.deepEqual([acts, leader().waitReason], [['withdraw lock', FENCE], 'wait-over']);
  });
});

describe('a mark for an offer', () => {
  test('has every lock offered, the marked one last, and no time changed', async (t) => {
    const leases = [marked(held('7'), FOR_OFFER), held('3', { name: 'other' })];
    const { acts, server, leader } = await started(t, [leaving('after-exit'), ...leases]);
    assert.deepEqual([acts, leader().phase], [['offer other', 'offer lock'], 'offered']);
    assert.deepEqual(server.objects.get('lock'), offered('8'));
  });

  test('is needed: a grant alone offers nothing', async (t) => {
    const { acts, leader, pass } = await started(t, [leaving('after-exit'), held('7')]);
    await pass(5);
    assert.deepEqual([acts, leader().wait, leader().phase], [[], 'granted', 'stopping']);
  });

  test('is declined on a liveness kill', async (t) => {
    const { acts } = await started(t, [waiter(), marked(held('7'), FOR_OFFER)]);
    assert.deepEqual(acts, ['decline lock']);
  });

  for (const [fault, reason] of Object.entries({
    gateMissing: 'gate-missing',
    gateOpen: 'gate-missing',
    holdFails: 'gate-missing',
    webhookAway: 'webhook-away',
  })) {
    test(`gets no offer, now or later, with ${fault}`, async (t) => {
      const objects = [leaving('after-exit'), marked(held('7'), FOR_OFFER)];
      const { acts, leader, server, pass, look } = await started(t, objects, { [fault]: true });
      server[fault] = false;
      await pass(2.5);
      await look();
      assert.deepEqual([acts, leader().waitReason], [[], reason]);
    });
  }
});

describe('a standing offer', () => {
  const standing = (t, ...more) => started(t, [leaving('after-exit'), GRANTED, offered('7'), ...more]);

  test('is withdrawn when its next renewal is overdue, whatever the wall clock does', async (t) => {
    const { acts, pass, show, stepClock, leader, reports } = await standing(t);
    show(offered('8', { renewed: 101 }));
    stepClock(50);
    await pass(3.3);
    assert.deepEqual(acts, []);
    await pass(0.2);
    assert.deepEqual([acts, leader().waitReason], [['withdraw lock'], 'retake-overdue']);
    assert.equal(reports[0], 'withdrawn retake-overdue');
  });

  test('is not withdrawn for a renewal that only the cache has missed', async (t) => {
    const { acts, pass, store } = await standing(t);
    store(offered('8', { renewed: 105 }));
    await pass(11);
    assert.deepEqual(acts, []);
  });

  test('is withdrawn at the end of the wait, before the Leader says so', async (t) => {
    const { server, pass, stepClock, leader, acts } = await standing(t);
    const seen = [];
    server.onPatch = () => seen.push(leader().wait);
    stepClock(87);
    await pass(2.9);
    assert.deepEqual(acts, []);
    await pass(0.2);
    assert.deepEqual([seen, leader().waitReason], [['granted'], 'wait-over']);
  });

  test('is not withdrawn by a replica that has seen neither the deletion nor the grant', async (t) => {
    const { store, look, acts } = setUp(t, [waiter({ mode: 'after-exit' }), offered('7')]);
    [leaving('after-exit'), GRANTED].forEach(store);
    await look();
    assert.deepEqual(acts, []);
  });

  test('ends for all locks, and for good, once one of them is held again', async (t) => {
    const { show, acts, leader, pass } = await standing(t, offered('3', { name: 'other' }));
    show(marked(held('8'), FOR_OFFER));
    await pass(2.5);
    assert.deepEqual([acts, leader().waitReason], [['withdraw other'], 'offer-ended']);
  });

  test('is withdrawn with no conflict if the shim marks it meanwhile', async (t) => {
    const { server, show, look, patches } = await standing(t);
    server.gateMissing = true;
    server.onGet = (path) => path.includes('/pods/') && patches.length === 0 && show(marked(offered('8')));
    await look();
    assert.equal(patches[0].metadata.resourceVersion, '8');
  });

  test('is withdrawn again after a conflict', async (t) => {
    const { server, store, look, pass, patches } = await standing(t);
    server.gateMissing = true;
    server.onPatch = () => store(offered('8', { renewed: 101 }));
    await look();
    await pass(0.1);
    assert.deepEqual(
      patches.map(({ metadata }) => metadata.resourceVersion),
      ['7', '8'],
    );
    assert.equal(server.objects.get('lock').spec.holderIdentity, HOLDER);
  });

  function uninstall({ server, cache }) {
    server.gateMissing = true;
    server.onGet = () => assert.fail(new ApiError(403, 'uninstalled'));
    cache.leaders.clear();
  }

  test('is withdrawn if nothing can be read any more, as after an uninstall', async (t) => {
    const { server, cache, look, acts } = await standing(t);
    uninstall({ server, cache });
    await look();
    assert.deepEqual(acts, ['withdraw lock']);
  });

  test('is withdrawn if its pod is not known', async (t) => {
    assert.deepEqual((await started(t, [offered('7')])).acts, ['withdraw lock']);
  });

  test('leaves a label behind that is removed with no change of holder', async (t) => {
    const { patches } = await started(t, [released('8', offered)]);
    assert.deepEqual(
      patches.map(({ metadata, spec }) => [metadata.labels, spec]),
      [[ours({ offered: null }), undefined]],
    );
  });

  test('keeps the gate shut, a step at a time, under a drain that renews no more, through an uninstall', async (t) => {
    const stopped = { ...GRANTED, spec: { ...GRANTED.spec, stop: true } };
    const { server, cache, pass, patches } = await started(t, [leaving('after-exit'), stopped, offered('7')]);
    uninstall({ server, cache });
    await pass(60);
    const until = patches.map(({ metadata }) => metadata.annotations['lease-handoff.io/until']);
    assert.deepEqual(
      until,
      [30, 34].map((seconds) => micro(99 + seconds + 30)),
    );
  });
});

describe("a fenced pod's lock", () => {
  const [PRE_STOP, AFTER_EXIT] = [leaving('pre-stop'), leaving('after-exit')];
  for (const [title, [leader, lease, proves, expected]] of Object.entries<any>({
    'is released after a proof, if it is offered': [PRE_STOP, offered('7'), true, ['prove', 'release lock']],
    'and if its shim has left it held': [PRE_STOP, held('7'), true, ['prove', 'release lock']],
    'goes back to an after-exit pod, which the fence may not stop': [
      AFTER_EXIT,
      offered('7'),
      true,
      ['withdraw lock'],
    ],
    'and stays with it': [AFTER_EXIT, held('7'), true, []],
    'stays with a pod that is not being deleted': [waiter(), held('7'), true, []],
  })) {
    test(title, async (t) => {
      const { showFence, look, pass, acts } = setUp(t, [leader, GRANTED, lease], { proves });
      showFence();
      await look();
      await pass(1.4);
      assert.deepEqual(acts, []);
      await pass(0.2);
      assert.deepEqual(acts, expected);
    });
  }

  test('goes back to its holder without a proof, and is released once there is one', async (t) => {
    const { showFence, pass, acts, reports, server } = await started(t, [PRE_STOP, GRANTED, offered('7')], {
      proves: false,
    });
    showFence();
    await settle();
    await pass(3);
    assert.deepEqual([...new Set(acts)], ['prove', 'withdraw lock']);
    assert.ok(reports.includes('not-released no-proof'));
    server.proves = true;
    await pass(1.1);
    assert.equal(acts.at(-1), 'release lock');
  });

  test('is released after its exit while a proof hangs', async (t) => {
    const scene = await started(t, [plain(), held('7')], { proves: new Promise(() => undefined) });
    scene.showFence();
    await settle();
    await scene.pass(2);
    scene.show(waiter({ flags: [], metadata: deleted(), state: ended(0, 102), status: { phase: 'Failed' } }));
    await settle();
    assert.deepEqual(scene.acts, ['prove', 'release lock']);
  });

  test('is freed at once when a bid for another has had the pod fenced', async (t) => {
    const { ask, acts } = await started(t, [
      PRE_STOP,
      GRANTED,
      offered('7'),
      offered('5', { name: 'other' }),
    ]);
    assert.equal(await ask(), '7');
    assert.deepEqual(acts.slice(1), ['prove', 'release other']);
  });
});

describe('release after exit', () => {
  const crashed = (metadata = {}) => waiter({ state: ended(0, 100), metadata });

  test('is guarded by the version that was just read, not the cached one', async (t) => {
    const { store, look, patches, reports } = setUp(t, [crashed(), held('7')]);
    store(held('8'));
    await look();
    assert.deepEqual(
      [patches.map(({ metadata }) => metadata.resourceVersion), reports],
      [['8'], ['released crashed']],
    );
  });

  test('decides all over again after a conflict', async (t) => {
    const { server, store, look, pass, patches, reports } = setUp(t, [crashed(), held('7')]);
    server.onPatch = () => store(acquired(held('8')));
    await look();
    await pass(1);
    assert.deepEqual([patches.length, reports], [1, []]);
  });

  for (const [title, arrange] of Object.entries<any>({
    'the lock was renewed': ({ store }) => store(held('8', { renewed: 105 })),
    'the label was removed': ({ store }) => store(crashed({ labels: {} })),
    'the rights were taken away': ({ server }) => (server.allowed = false),
  })) {
    test(`writes nothing if, unknown to the cache, ${title}`, async (t) => {
      const scene = await started(t, [waiter(), held('7')]);
      scene.show(crashed());
      arrange(scene);
      await settle();
      assert.deepEqual(scene.acts, []);
    });
  }

  test('checks a lock that it keeps only once', async (t) => {
    const keeps = crashed({ annotations: ours({ 'on-crash': 'keep' }) });
    const { server, look, reports } = await started(t, [keeps, held('7')]);
    const reads = [];
    server.onGet = (path) => reads.push(path);
    await look();
    assert.deepEqual([reports, reads], [['not-released on-crash-keep'], []]);
  });
});

describe('a Leader', () => {
  test('is not written by a replica that lags, for a pod that has lost the lock', async (t) => {
    const { store, look, records } = setUp(t, [waiter(), held('7')]);
    store(withSpec(held('9'), { holderIdentity: 'successor' }));
    await look();
    assert.deepEqual(records, []);
    store(held('7'));
    await look();
    assert.equal(records.length, 1);
  });

  test('is not written on a right that is only remembered', async (t) => {
    const { server, cache, look, records } = await started(t, [waiter(), held('7')]);
    server.allowed = false;
    cache.leaders.clear();
    await look();
    assert.equal(records.length, 1);
  });

  test('that another replica keeps changing is written twice a second at most', async (t) => {
    const { show, pass, records } = await started(t, [waiter(), held('7')]);
    for (let i = 0; i < 50; i++) {
      if (records.length > i / 10)
        show({ metadata: { name: LEADER }, spec: { ...records[0], release: 'never' } });
      await pass(0.01);
    }
    assert.equal(records.length, 2);
  });
});
