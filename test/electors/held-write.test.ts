/** Here for its length: the API server holds a write for up to 25 s before it gives up on the webhook. */
import assert from 'node:assert/strict';
import {
  deployOffer,
  freezeReplicas,
  isOffer,
  labTest,
  refusedByGate,
  signalContainer,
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
    await refusedByGate(history, standby);
    await history.catchUp('leases');
    assert.ok(isOffer(history.lease()));

    // They now find the review that they were sent, long after its caller gave up.
    await Promise.all([thawReplicas(), signalContainer(leader, 'CONT')]);
    await web.successor(leader);
    await web.gone(leader);
    await history.assertOneWriter();
  },
);
