/** The node loses the shim's image. With the pull policy of image-pull.values.yaml, it cannot get it back. */
import assert from 'node:assert/strict';
import { runChecks } from '../../src/cli/check/runner.ts';
import { AFTER_INSTALL } from '../../src/cli/check/checklist.ts';
import { connect } from '../../src/kube/connect.ts';
import { api, buildShimImage, cluster, deletePod, labTest, path, product, until } from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';

const kubeconfig = await loopbackKubeconfig();

/** The results of `image-pull` and `injection`. */
async function check(probeNamespace, pull?) {
  const checks = AFTER_INSTALL.filter(({ id }) => ['install', 'image-pull', 'injection'].includes(id));
  const context = {
    api: connect({ kubeconfig }),
    probeNamespace,
    pull,
    signal: new AbortController().signal,
  };
  const results = await Array.fromAsync(runChecks(checks, context, { waitMs: 0, signal: context.signal }));
  context.api.close();
  return results.slice(1).map(({ result, message }) => `${result}: ${message}`);
}

async function rename(from, to) {
  await cluster.run(['ctr', 'images', 'tag', '--force', from, to]);
  await cluster.run(['ctr', 'images', 'rm', from]);
}

const bothReplicasGive = (value, metric, labels?) =>
  until(`${metric} to be ${value}`, async () => (await product.metrics()).sum(metric, labels) === 2 * value);
const stuck = (count) => bothReplicasGive(count, 'lease_handoff_pods_stuck_on_shim');
const suspended = (count) => bothReplicasGive(count, 'lease_handoff_injection_suspended');

labTest("a pod that is stuck on the shim's image is told of, and the next one starts", async (scene) => {
  const { deploy, namespace, defer } = scene;
  const PULL = { seconds: 120, always: false };
  assert.equal(product.values().shim?.pullPolicy, 'Never');
  const [image, aside] = [`docker.io/library/${(await buildShimImage()).name}`, 'lab.test/aside:1'];
  let restored;
  const restore = () => (restored ??= rename(aside, image));
  await rename(image, aside);
  defer(restore);

  const web = await deploy({ mode: 'pre-stop', replicas: 1, drain: 0 });
  const events = `${path('events', namespace)}?fieldSelector=reason%3DShimImageNotPulled`;
  const event = await until('the Event', async () => (await api.list(events))[0]);
  const [pod] = web.pods();
  assert.equal(event.involvedObject.uid, pod.metadata.uid);
  assert.match(
    event.message,
    /-shim cannot be pulled \(ErrImageNeverPull\).* adds no hook .* delete the pod/,
  );
  await stuck(1);

  await deletePod(pod);
  const [next] = await web.ready();
  assert.equal(next.spec.initContainers, undefined);
  await stuck(0);
  await suspended(1);
  assert.equal((await api.list(events)).length, 1);
  assert.ok(await product.injects(), 'another namespace keeps the hook');

  const [skipped, heldBack] = await check(namespace);
  assert.match(skipped, /^skipped: .*not proven/);
  assert.match(heldBack, /^failed: .* without the hook: .*ErrImageNeverPull in .*\[image-failing\]$/);
  const [notPulled] = await check(namespace, PULL);
  assert.match(notPulled, /^failed: .* cannot pull .*ErrImageNeverPull/);

  await stuck(0);
  await restore();
  assert.match((await check(namespace, PULL))[0], /^ok/);
  await suspended(0);
  assert.match((await check(namespace))[1], /^ok/);
});
