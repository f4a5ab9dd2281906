/** `helm upgrade` with other targets, under a controller that keeps running. */
import assert from 'node:assert/strict';
import { isInjected } from '../../src/model/pods.ts';
import {
  api,
  assertWithdrawn,
  CHART,
  deletePod,
  helm,
  labTest,
  offerOf,
  path,
  PRODUCT,
  product,
  signalContainer,
  until,
} from '../lab/index.ts';

const values = product.values();
const CONFIG_MAP = path('configmaps', PRODUCT, PRODUCT);

const setTargets = (targets: object[]) =>
  helm(['upgrade', PRODUCT, CHART, '-n', PRODUCT, '--reuse-values', '--force-conflicts', '--values', '-'], {
    input: JSON.stringify({ targets }),
  });

const replicas = async () =>
  (await product.pods()).map(({ metadata, status }) => [
    metadata.uid,
    status.containerStatuses[0].restartCount,
  ]);
const followers = async () => (await product.metrics()).sum('lease_handoff_config_followed');

labTest('targets change with no restart', { labels: { fleet: 'live' } }, async (scene) => {
  const { deploy, history, defer } = scene;
  let restored: Promise<unknown> | undefined;
  const restore = () => (restored ??= setTargets(values.targets ?? []));
  defer(restore);
  const before = await replicas();
  // A StatefulSet makes no replacement while its leader waits.
  const [web] = await Promise.all([deploy({ kind: 'StatefulSet', replicas: 1, drain: 1 }), setTargets([])]);
  const { leader: old } = await web.settled();

  // The right to watch namespaces comes with this upgrade, after the ConfigMap.
  const selector = { matchLabels: { app: 'web' } };
  await setTargets([
    { namespaceSelector: { matchLabels: { fleet: 'live' } }, selector, election: 'pre-stop', wait: '10m' },
  ]);
  assert.equal((await web.recorded(old)).spec.reason, 'not-injected');
  assert.equal((await product.metrics()).sum('lease_handoff_pods_missed_injection'), 0);
  await web.scale(2);
  await web.ready();
  await deletePod(old);
  const leader = await web.successor(old);
  assert.ok(isInjected(leader.spec));
  await web.gone(old);
  const standby = (await web.ready()).find(({ metadata }) => metadata.uid !== leader.metadata.uid);
  await web.stamped(leader);

  const { data } = await api.get(CONFIG_MAP);
  await api.patch(CONFIG_MAP, {
    data: { 'config.yaml': data['config.yaml'].replace('pre-stop', 'prestop') },
  });
  await until('both replicas to refuse it', async () => (await followers()) === 0);
  const event = await until('the Event', async () =>
    (await api.list(path('events', PRODUCT))).findLast(({ reason }) => reason === 'ConfigInvalid'),
  );
  assert.match(event.message, /targets\[0].election/);

  // The last good target still grants the wait. Without it, the leader gets its lock back and nothing is released.
  await signalContainer(standby, 'STOP');
  await deletePod(leader);
  const offer = await offerOf(history, leader);
  await restore();
  await assertWithdrawn(history, offer);
  await signalContainer(standby, 'CONT');
  await web.gone(leader);
  await history.catchUp('leases');
  assert.deepEqual(
    history.releases().filter(({ revision }) => revision > offer.revision),
    [],
  );
  assert.equal(history.fenced(leader), undefined);
  await history.assertOneWriter();
  assert.deepEqual([await followers(), await replicas()], [2, before]);
});
