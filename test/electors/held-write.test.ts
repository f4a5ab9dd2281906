/** What a webhook that does not answer costs a successor. These are here because they measure times. */
import assert from 'node:assert/strict';
import {
  deployOffer,
  freezeReplicas,
  isOffer,
  labTest,
  refusedByGate,
  signalContainer,
  until,
  deletePod,
} from '../lab/index.ts';

labTest(
  'with both replicas frozen, the gate refuses a try that the webhook never answered',
  async (scene) => {
    const { history } = scene;
    const { web, leader, standby, thaw } = await deployOffer(scene, { timings: [137, 107, 2] });
    // Its next renewal would end the offer before the standby has tried.
    await signalContainer(leader, 'STOP');
    const thawReplicas = await freezeReplicas(scene);
    await thaw();
    const thawedAt = Date.now();
    await refusedByGate(history, standby);
    // The standby's next poll comes within 4.4 s.
    assert.ok(Date.now() - thawedAt < 4400 + 2500, `The try hung for ${Date.now() - thawedAt} ms`);
    await history.catchUp('leases');
    assert.ok(isOffer(history.lease()));

    // They now find the review that they were sent, long after its caller gave up.
    await Promise.all([thawReplicas(), signalContainer(leader, 'CONT')]);
    await web.successor(leader);
    await web.gone(leader);
    await history.assertOneWriter();
  },
);

// Both are frozen, since nothing shows which one holds the bid. The app then frees its lock by itself.
labTest('a replica that freezes in the middle of a hold costs at most 12 s and a poll', async (scene, t) => {
  const { deploy, history } = scene;
  const flags = { 'release-on-cancel': true };
  const web = await deploy({ mode: 'after-exit', annotations: { wait: '90s' }, drain: 3, flags });
  const { leader } = await web.settled();
  await deletePod(leader);
  await until('the hold', () => history.leaderRecord(leader)?.spec.stop, { every: 10 });
  await freezeReplicas(scene);

  await web.successor(leader);
  await history.assertOneWriter();
  const first = history.writes().findIndex(({ pod }) => pod !== leader.metadata.name);
  const gapMs = history.writes()[first].at - history.writes()[first - 1].at;
  t.diagnostic(`the gap was ${gapMs} ms`);
  assert.ok(gapMs < 12_000 + 2200, `The gap was ${gapMs} ms`);
});
