import assert from 'node:assert/strict';
import {
  assertNeverOffered,
  cluster,
  declined,
  NODE_NAME,
  product,
  assertKeptUntilExpiry,
  deletePod,
  deployOffer,
  freezeReplicas,
  killReplicas,
  labTest,
  refusedByGate,
  signalContainer,
} from '../lab/index.ts';

// Nobody tells the shim that the offer has ended, so the old leader works on to the end of its wait.
labTest('with both replicas dead mid-offer, the gate keeps the lock for the old leader', async (scene) => {
  const waiter = await deployOffer(scene, { timings: [12, 10, 2], annotations: { wait: '20s' } });
  // Its next renewal would end the offer before the standby has tried.
  await signalContainer(waiter.leader, 'STOP');
  await killReplicas(scene);
  await waiter.thaw();
  await refusedByGate(scene.history, waiter.standby);
  await signalContainer(waiter.leader, 'CONT');
  await assertKeptUntilExpiry(scene, waiter);
});

labTest('with both replicas frozen mid-offer, the old leader gets its lock back', async (scene) => {
  const waiter = await deployOffer(scene, { timings: [8, 6, 1], annotations: { wait: '12s' } });
  await freezeReplicas(scene);
  await assertKeptUntilExpiry(scene, waiter);
});

labTest('with the webhook out of reach, no lock is offered', async ({ defer, deploy, history }) => {
  const web = await deploy({ mode: 'after-exit', annotations: { wait: '10m' }, replicas: 1, drain: 0 });
  const { leader } = await web.settled();
  const replicas = (await product.pods()).map(({ status }) => status.podIP).join();
  const firewall = (verb) =>
    cluster.on(NODE_NAME, [
      'iptables',
      verb,
      'OUTPUT',
      '-p',
      'tcp',
      '-d',
      replicas,
      '--dport',
      '10250',
      '-j',
      'DROP',
    ]);
  defer(() => firewall('--delete').then(product.ready));
  await firewall('--insert');
  await deletePod(leader);

  await declined(history, leader, 'webhook-away');
  await web.successor(leader);
  await assertNeverOffered(history);
  assert.equal(history.releases()[0].by, 'lease-handoff');
});
