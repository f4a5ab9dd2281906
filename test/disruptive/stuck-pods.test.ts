/** The node loses the shim's image. With the pull policy of image-pull.values.yaml, it cannot get it back. */
import assert from 'node:assert/strict';
import { api, buildShimImage, cluster, deletePod, labTest, path, product, until } from '../lab/index.ts';

async function rename(from, to) {
  await cluster.run(['ctr', 'images', 'tag', '--force', from, to]);
  await cluster.run(['ctr', 'images', 'rm', from]);
}

const bothReplicasGive = (value, metric) =>
  until(`${metric} to be ${value}`, async () => (await product.metrics()).sum(metric) === 2 * value);

labTest("a pod that is stuck on the shim's image is replaced by one that starts", async (scene) => {
  const { deploy, namespace, defer, history } = scene;
  assert.equal(product.values().shim?.pullPolicy, 'Never');
  const [image, aside] = [`docker.io/library/${(await buildShimImage()).name}`, 'lab.test/aside:1'];
  let restored;
  const restore = () => (restored ??= rename(aside, image));
  await rename(image, aside);
  defer(restore);

  const options = { mode: 'pre-stop', replicas: 1, drain: 0 };
  const [web, set, bare] = await Promise.all([
    deploy({ ...options, annotations: { wait: '90s' } }),
    deploy({ ...options, name: 'set', kind: 'StatefulSet', locks: ['set'] }),
    deploy({ ...options, name: 'bare', kind: 'Pod', locks: ['bare'] }),
  ]);
  for (const workload of [web, set]) {
    const [pod] = await workload.ready();
    assert.equal(pod.spec.initContainers, undefined);
    const [first] = history
      .changes('pods')
      .filter(({ object }) => object.metadata.labels.app === workload.name);
    assert.ok(first.object.spec.initContainers);
    const started = pod.status.containerStatuses[0].state.running.startedAt;
    assert.ok(Date.parse(started) - Date.parse(first.object.metadata.creationTimestamp) <= 30_000);
  }

  const eventOn = (name, reason) =>
    until(`${reason} on ${name}`, async () => {
      const query = `?fieldSelector=reason%3D${reason},involvedObject.name%3D${name}`;
      return (await api.list(path('events', namespace) + query))[0];
    });
  const { involvedObject, message } = await eventOn('web', 'InjectionSteppedDown');
  assert.equal(involvedObject.uid, (await api.get(path('deployments', namespace, 'web'))).metadata.uid);
  assert.match(message, /^No hook is added.*ErrImageNeverPull.*\[image-failing\]$/);
  assert.match(
    (await eventOn('bare', 'ShimImageNotPulled')).message,
    /-shim cannot be pulled.*ErrImageNeverPull/,
  );
  await eventOn('bare', 'InjectionSteppedDown');
  await bothReplicasGive(1, 'lease_handoff_pods_stuck_on_shim');
  assert.ok((await product.metrics()).sum('lease_handoff_injection_suspended') >= 2);
  const status = JSON.parse(await product.cli(['status', '-n', namespace, '--look', '0', '-o', 'json']));
  assert.deepEqual(status.steppedDown.map(({ workload }) => workload.name).sort(), ['set', 'web']);
  assert.deepEqual([status.stuckPods.map(({ name }) => name), status.missedInjection], [['bare'], []]);
  assert.equal(bare.pods()[0].metadata.deletionTimestamp, undefined, 'nothing would replace it');
  await deletePod(bare.pods()[0]);

  await restore();
  await web.restart();
  await until('a new template to get the hook', () =>
    web.pods().some(({ spec, status }) => spec.initContainers && status.phase === 'Running'),
  );
});
