import { api, cluster, declined, deployOffer, labTest, partOf, path, until, isReady } from '../lab/index.ts';

const NODE = 'node-3';

labTest('a wait ends when its node says that it is going down', async (scene) => {
  const { defer, history } = scene;
  const patch = ({ spec }) => (spec.nodeSelector = { 'kubernetes.io/hostname': NODE });
  const { leader } = await deployOffer(scene, { mode: 'after-exit', patch });
  // The lab has no systemd to announce a shutdown, so this writes what the kubelet would, while it is paused.
  const kubelet = partOf(NODE, 'kubelet');
  defer(async () => {
    await cluster.signal(kubelet, 'CONT');
    await until('the node to be ready again', async () => isReady(await api.get(path('nodes', '', NODE))));
  });
  await cluster.signal(kubelet, 'STOP');
  const conditions = [
    { type: 'Ready', status: 'False', reason: 'KubeletNotReady', message: 'node is shutting down' },
  ];
  await api.patch(`${path('nodes', '', NODE)}/status`, { status: { conditions } });

  await declined(history, leader, 'node-going-down');
  await until('the hook to give the lock back', () => history.lease().spec.holderIdentity);
});
