/** What a webhook that does not answer costs a successor. These are here because they measure times. */
import assert from 'node:assert/strict';
import {
  deployOffer,
  freezeReplicas,
  isOffer,
  labTest,
  refusedByGate,
  product,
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

for (const frozen of [0, 1]) {
  labTest(`replica ${frozen} freezes in the middle of a hold`, async (scene, t) => {
    const { defer, deploy, history } = scene;
    const web = await deploy({
      mode: 'after-exit',
      annotations: { wait: '90s' },
      timings: [137, 107, 1],
      drain: 2,
    });
    const { leader } = await web.settled();
    const replica = (await product.pods())[frozen];
    defer(() => signalContainer(replica, 'CONT').finally(product.ready));
    await deletePod(leader);
    await until('the hold', () => history.leaderRecord(leader)?.spec.stop, { every: 10 });
    await signalContainer(replica, 'STOP');

    await web.successor(leader);
    await history.assertOneWriter();
    const first = history.writes().findIndex(({ pod }) => pod !== leader.metadata.name);
    const gapMs = history.writes()[first].at - history.writes()[first - 1].at;
    t.diagnostic(`the gap was ${gapMs} ms`);
    assert.ok(gapMs < 12_000 + 2200, `The gap was ${gapMs} ms`);
  });
}
