import {
  assertKeptUntilExpiry,
  deployOffer,
  freezeReplicas,
  killReplicas,
  labTest,
  refusedByGate,
  signalContainer,
} from '../lab/index.ts';

labTest('with both replicas dead mid-offer, the gate keeps the lock for the old leader', async (scene) => {
  const waiter = await deployOffer(scene, { timings: [12, 10, 2] });
  // Its next renewal would end the offer before the standby has tried.
  await signalContainer(waiter.leader, 'STOP');
  await killReplicas(scene);
  await waiter.thaw();
  await refusedByGate(scene.history, waiter.standby);
  await signalContainer(waiter.leader, 'CONT');
  await assertKeptUntilExpiry(scene, waiter);
});

// A try during the offer would be held for up to 25 s, so that case is in test/electors/held-write.test.ts.
labTest('with both replicas frozen mid-offer, the old leader gets its lock back', async (scene) => {
  const waiter = await deployOffer(scene, { timings: [8, 6, 1] });
  await freezeReplicas(scene);
  await assertKeptUntilExpiry(scene, waiter);
});
