/** The offer with nothing broken. Each lock lasts 137 s, so only a handover can move it within a test. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  assertHandedOverByOffer,
  declined,
  deletePod,
  deployWaiter,
  labTest,
  marksOn,
  offerOf,
  renewedOffer,
  reported,
  reportOfExit,
} from '../lab/index.ts';

const annotations = { wait: '90s' };

describe('an offer', { concurrency: 4 }, () => {
  labTest('pre-stop: in a surge rollout the old leader works until its successor asks', async (scene) => {
    const { deploy, history } = scene;
    const web = await deploy({
      mode: 'pre-stop',
      annotations,
      replicas: 1,
      drain: 2,
      timings: [137, 107, 3],
    });
    const { leader } = await web.settled();
    await web.restart();

    const handover = await assertHandedOverByOffer(history, web, leader);
    assert.ok(history.fenced(leader).revision < handover.revision, 'The successor came before the fence');
    assert.equal(leader.spec.terminationGracePeriodSeconds, 120);
    await reported(history, 'waiting');
    await reported(history, 'successor-asked');
  });

  labTest(
    'after-exit: the successor is let in once the old leader has exited',
    async ({ deploy, history }) => {
      const web = await deploy({ mode: 'after-exit', annotations, drain: 3 });
      const { leader } = await web.settled();
      await deletePod(leader);

      const handover = await assertHandedOverByOffer(history, web, leader);
      assert.ok(
        reportOfExit(history, leader).revision < handover.revision,
        'The successor came before the exit',
      );
      assert.equal(history.fenced(leader), undefined);
      assert.deepEqual(history.logged(leader, 'write-refused'), []);
    },
  );

  labTest('the old leader meets no conflict, after which it would read the blank holder', async (scene) => {
    const { history } = scene;
    const waiter = await deployWaiter(scene);
    const conflicts = () =>
      history.logs(waiter.leader).filter(({ text }) => text.includes('has been modified'));
    const before = conflicts().length;
    await deletePod(waiter.leader);
    await offerOf(history, waiter.leader);
    await renewedOffer(history);
    await renewedOffer(history);
    // A grant that comes late makes the shim ask with a mark, which costs a conflict while the holder is still there.
    assert.ok(conflicts().length - before <= marksOn(history).length, 'The offer cost the leader a conflict');
    await waiter.thaw();
    await assertHandedOverByOffer(history, waiter.web, waiter.leader);
  });

  labTest('a leader that drains past its lease without renewing keeps its successor out', async (scene) => {
    const { deploy, history } = scene;
    const flags = { 'stop-renewing': true };
    const web = await deploy({ mode: 'after-exit', annotations, timings: [6, 4, 1], drain: 10, flags });
    const { leader } = await web.settled();
    await deletePod(leader);
    await offerOf(history, leader);
    await web.successor(leader);
    await web.gone(leader);
    await history.assertOneWriter();
  });

  labTest('a wait ends when the next version leads by another lock', async ({ deploy, history }) => {
    const options = { mode: 'after-exit', annotations: { wait: '10m' }, replicas: 1, drain: 0 };
    const web = await deploy(options);
    const { leader } = await web.settled();
    await deploy({ ...options, locks: ['renamed'] });
    await declined(history, leader, 'other-lock');
    await web.gone(leader);
  });

  for (const mode of ['pre-stop', 'enabled']) {
    labTest(`with ${mode}, one try hands over all of a pod's locks`, async ({ deploy, history }) => {
      const locks = ['a', 'b', 'c'];
      const flags = { 'write-every': '500ms' };
      const web = await deploy({ mode, annotations, replicas: 1, drain: 2, locks, flags });
      const { leader } = await web.settled();
      await web.recorded(leader, locks.length);
      await web.stamped(leader);
      await deletePod(leader);

      for (const lock of locks) await web.successor(leader, lock);
      await web.gone(leader);
      // The first bid is held for the others. One that comes too late finds its lock freed.
      const isSignedOff = ({ object }) => object.metadata.annotations?.['lease-handoff.io/signed-off'];
      assert.ok(history.changes('leases').some(isSignedOff), 'No lock went to a bid');
      await history.assertOneWriter();
    });
  }
});
