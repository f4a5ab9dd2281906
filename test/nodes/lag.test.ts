/** The old leader writes through an API server that has not learnt of the Fence, while its shim asks another. */
import assert from 'node:assert/strict';
import {
  addressOf,
  assertReleasedBeforeSigterm,
  cluster,
  deletePod,
  deployUnawareLeader,
  electorImage,
  type Json,
  kubectl,
  labTest,
  NODE_IP,
  offerOf,
  pinnedTo,
  PRODUCT,
  product,
  type Scene,
  twoWriters,
  until,
} from '../lab/index.ts';

const [PROMPT, LAGGING] = ['apiserver-1', 'apiserver-2'] as const;

async function splitOptions(hostNetwork = false) {
  const variables = Object.entries(pinnedTo(LAGGING)).map((pair) => pair.join('='));
  const image = await electorImage({ shell: true });
  const patch = ({ spec }: Json) => {
    Object.assign(spec.containers[0], { image, command: ['/bin/env', ...variables, '/elector'] });
    spec.hostNetwork = hostNetwork;
  };
  const annotations = { 'acts-outside-api': 'false' };
  return { mode: 'pre-stop', annotations, drain: 6, env: pinnedTo(PROMPT), patch };
}

async function deploySplit({ deploy }: Scene, more = {}) {
  const web = await deploy({ ...(await splitOptions()), ...more });
  return { web, ...(await web.settled()) };
}

async function holdTheFence({ defer }: Scene): Promise<void> {
  defer(() => cluster.lag(LAGGING, 'off'));
  await cluster.lag(LAGGING, 'hold');
}

async function serversRow(): Promise<string> {
  const { checks } = JSON.parse(await product.cli(['check', '-o', 'json']));
  return checks.find(({ id }) => id === 'api-servers').message;
}

/** Replaces the controller's replicas. In the form of `kubectl set env`, NAME- removes a variable. */
async function restartReplicas(variables: string[]): Promise<void> {
  await kubectl(['-n', PRODUCT, 'set', 'env', `deployment/${PRODUCT}`, ...variables]);
  await product.ready();
}

labTest('once every server refuses, the shim releases', async (scene) => {
  const { web, leader } = await deploySplit(scene);
  await deletePod(leader);
  await assertReleasedBeforeSigterm(scene.history, leader);
  assert.equal(scene.history.fenced(leader)?.object.pods[leader.metadata.uid].proven, false);
  assert.equal(scene.history.fenceEntry(leader).proven, true);
  await web.gone(leader);
  await scene.history.assertOneWriter();
  assert.match(await serversRow(), /each of 2 API servers/);
});

for (const [way, annotations] of [
  ['a release', {}],
  ['a successor that asks', { wait: '60s' }],
] as const) {
  labTest(`while a server lags, ${way} waits for the exit`, async (scene) => {
    const { history } = scene;
    const { web, leader } = await deploySplit(scene, { annotations });
    await holdTheFence(scene);
    await deletePod(leader);
    if ('wait' in annotations) await offerOf(history, leader);
    await web.successor(leader);
    await web.gone(leader);
    await history.assertOneWriter();

    await cluster.lag(LAGGING, 'off');
    const fenced = await until('the entry', () => history.fenced(leader));
    const late = history
      .writes()
      .filter((w) => w.pod === leader.metadata.name && w.revision > fenced.revision);
    assert.ok(late.length > 5, 'The lagging server did not accept the writes of the fenced pod');
  });
}

/** A leader that writes through the lagging server, which the replicas cannot reach by its own address. */
async function hideTheLaggingServer(scene: Scene, usualAddress: Record<string, string>) {
  const pinned = Object.entries(usualAddress);
  scene.defer(async () => {
    await cluster.unblock(LAGGING);
    await restartReplicas(pinned.map(([name]) => `${name}-`));
  });
  // Pods cannot reach the server's own address then, but the host's network can.
  const annotations = { 'acts-outside-api': 'false' };
  const pods = await deployUnawareLeader(scene, { ...(await splitOptions(true)), annotations });
  await cluster.block(LAGGING);
  await restartReplicas(pinned.map((pair) => pair.join('=')));
  await until(
    'both replicas to give up on the server',
    async () => (await product.metrics()).sum('lease_handoff_api_servers_unreachable') === 2,
  );
  assert.ok((await serversRow()).includes(`cannot reach ${addressOf(LAGGING)}`));
  return pods;
}

async function overlapsOfHandover(scene: Scene, { old, leader, next }) {
  await holdTheFence(scene);
  await deletePod(leader);
  await next.leader();
  await old.gone(leader);
  await scene.history.catchUp('configmaps');
  return twoWriters(scene.history.writes());
}

labTest('behind a load balancer, new connections find the server that lags', async (scene) => {
  const pods = await hideTheLaggingServer(scene, { ...pinnedTo(PROMPT), KUBERNETES_SERVICE_HOST: NODE_IP });
  assert.deepEqual(await overlapsOfHandover(scene, pods), []);
  // The history may be watching the Fence through the lagging server.
  await cluster.lag(LAGGING, 'off');
  const fenced = await until('the entry', () => scene.history.fenced(pods.leader));
  assert.equal(fenced.object.pods[pods.leader.metadata.uid].proven, false);
  assert.equal(scene.history.releases()[0].by, 'lease-handoff');
});

// This is the limit that docs/safety.md states, and it shows that the cases above can fail.
labTest(
  'a lagging server that no connection reaches gives two writers, and check warns',
  async (scene, t) => {
    const overlaps = await overlapsOfHandover(scene, await hideTheLaggingServer(scene, pinnedTo(PROMPT)));
    t.diagnostic(`${overlaps.length} writes of the old leader came after its successor's first`);
    assert.ok(overlaps.length > 0);
  },
);
