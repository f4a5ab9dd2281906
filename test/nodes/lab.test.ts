/** The other tests here prove nothing unless the lab's faults are real. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  addressOf,
  api,
  apiOf,
  apiServers,
  busyboxImage,
  cluster,
  isReady,
  kubectl,
  labTest,
  NODE_IP,
  nodeNames,
  path,
  podPath,
  sleep,
  until,
  type ApiServer,
  type Json,
} from '../lab/index.ts';

test('each API server is in the EndpointSlice, under its own address', async () => {
  await until('both endpoints', async () => {
    const { endpoints } = await api.get(path('endpointslices', 'default', 'kubernetes'));
    assert.deepEqual(endpoints.flatMap((each: Json) => each.addresses).sort(), apiServers().map(addressOf));
    return true;
  });
});

labTest('a server that lags takes writes, while its cache stays behind', async ({ namespace, defer }) => {
  const url = path('namespaces', '', namespace);
  const cachedBy = async (server: ApiServer): Promise<string> =>
    (await apiOf(server).get(`${url}?resourceVersion=0`)).metadata.annotations?.seen;
  defer(() => cluster.lag('apiserver-2', 'off'));

  await cluster.lag('apiserver-2', 'hold');
  await apiOf('apiserver-2').patch(url, { metadata: { annotations: { seen: 'held' } } });
  await until('the other server to have it', async () => (await cachedBy('apiserver-1')) === 'held');
  await sleep(1000);
  assert.equal(await cachedBy('apiserver-2'), undefined);

  await cluster.lag('apiserver-2', 1500);
  await until('the held change', async () => (await cachedBy('apiserver-2')) === 'held');
  const sent = performance.now();
  await api.patch(url, { metadata: { annotations: { seen: 'late' } } });
  await until('the late change', async () => (await cachedBy('apiserver-2')) === 'late');
  assert.ok(performance.now() - sent >= 1500);
});

labTest(
  "a blocked server's address is closed to pods on every node, and the ClusterIP is not",
  async ({ namespace, defer }) => {
    const image = await busyboxImage();
    const create = (nodeName: string): Promise<Json> =>
      api.create({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: nodeName, namespace },
        spec: { nodeName, containers: [{ name: 'app', image, imagePullPolicy: 'Never' }] },
      });
    const pods = await Promise.all(nodeNames().map(create));
    for (const pod of pods) await until('the pod to start', async () => isReady(await api.get(podPath(pod))));

    const reaches = (pod: Json, host: string, port: string): Promise<boolean> =>
      kubectl([
        'exec',
        '--namespace',
        namespace,
        pod.metadata.name,
        '--',
        'nc',
        '-w',
        '2',
        host,
        port,
        '-e',
        'true',
      ]).then(
        () => true,
        () => false,
      );
    const whoReaches = (host: string, port = '6443'): Promise<boolean[]> =>
      Promise.all(pods.map((pod) => reaches(pod, host, port)));
    const [all, none] = [true, false].map((value) => pods.map(() => value));

    for (const server of apiServers()) {
      defer(() => cluster.unblock(server));
      assert.deepEqual(await whoReaches(addressOf(server)), all);
      await cluster.block(server);
      assert.deepEqual(await whoReaches(addressOf(server)), none);
    }
    assert.deepEqual(await whoReaches('10.96.0.1', '443'), all);
  },
);

test('no packet of a cut-off node arrives, even after it has asked for its neighbour anew', async (t) => {
  const iptables = (...args: string[]): Promise<string> =>
    cluster.on('node-1', ['iptables', '--wait', ...args]);
  // A rule without a target only counts.
  const counter = ['INPUT', '--protocol', 'udp', '--dport', '9'];
  await iptables('--insert', ...counter);
  t.after(() => iptables('--delete', ...counter));
  const sendAndCount = async (): Promise<number> => {
    await cluster.on('node-3', ['bash', '-ec', `ip neighbour flush all; echo >/dev/udp/${NODE_IP}/9`]);
    await sleep(500);
    return Number(/(\d+) +\d+ .*udp dpt:9$/m.exec(await iptables('--list', 'INPUT', '-nvx'))?.[1]);
  };

  assert.equal(await sendAndCount(), 1);
  t.after(() => cluster.reconnect('node-3'));
  await cluster.cut('node-3');
  assert.equal(await sendAndCount(), 1);
  await cluster.reconnect('node-3');
  assert.equal(await sendAndCount(), 2);
});

test('a name that the lab lacks is refused', async () => {
  await assert.rejects(cluster.stop('kubelet-9'), /no part named kubelet-9/);
  await assert.rejects(cluster.cut('node-1'), /cannot be cut off/);
  await assert.rejects(cluster.lag('apiserver-9', 'hold'), /not one of apiserver-1 to apiserver-2/);
  await assert.rejects(cluster.lag('apiserver-1', -1), /off, hold or a number/);
});
