import { assertNotReleased, cluster, deletePod, labTest, reported, until } from '../lab/index.ts';

labTest('with the kubelet stopped and the leader running on, nothing is released', async (scene) => {
  const { deploy, history, defer } = scene;
  const web = await deploy({ mode: 'pre-stop' });
  const { leader } = await web.settled();
  defer(() => cluster.start('kubelet'));
  await cluster.stop('kubelet');

  // As the node controller evicts, and the garbage collector then forces, the pods of a lost node.
  await deletePod(leader, { gracePeriodSeconds: 1 });
  const writes = history.writes().length;
  await until('it to write on past its grace period', () => history.writes().length > writes + 15);
  await deletePod(leader, { gracePeriodSeconds: 0 });
  await reported(history, 'no-termination');
  await assertNotReleased(history);
});
