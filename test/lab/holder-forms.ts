/** Holder strings that only a stamp ties to a pod. Each workload here has the label, and no setting that names its lock. */
import assert from 'node:assert/strict';
import { assertReleasedAfterExit } from './after-exit.ts';
import { signalContainer } from './cluster.ts';
import type { ElectorOptions } from './elector-manifests.ts';
import { afterRenewal } from './mistaken-holders.ts';
import { deletePod } from './pods.ts';
import { assertReleasedBeforeSigterm } from './pre-stop.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

export interface HolderForm extends Pick<ElectorOptions, 'kind' | 'locks'> {
  identity: string;
  hostNetwork?: boolean;
}

const NODE_NAME = { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } };

const recurs = ({ identity }: HolderForm): boolean => !/\{(uuid|random|millis)\}/.test(identity);

/** The standby has a name of its own, since two pods that go by the lab's one node would both lead. */
async function deployLeader({ deploy }: Scene, form: HolderForm, replicas = 1) {
  const { identity, hostNetwork, kind, locks = ['lock'] } = form;
  const common = { locks, flags: { 'write-every': '400ms' } };
  const web = await deploy({
    ...{ kind, locks, mode: 'pre-stop', replicas, drain: 3 },
    annotations: hostNetwork ? { 'acts-outside-api': 'false' } : {},
    // A renewal within the second of a crash could be the next run's, if that would have the same name.
    timings: [137, 107, recurs(form) ? 4 : 1],
    flags: { ...common.flags, identity, port: 0 },
    patch: ({ spec }) => {
      spec.hostNetwork = hostNetwork;
      if (identity.includes('{node}')) spec.containers[0].env.push(NODE_NAME);
    },
  });
  const { leader } = await web.settled();
  await web.recorded(leader, locks.length);
  await web.stamped(leader);
  await (await deploy({ ...common, name: 'next', kind: 'Pod', drain: 0 })).ready();
  return { web, leader, locks };
}

const terms = ({ history }: Scene, lock: string): number =>
  new Set(history.writes(lock).map(({ term }) => term)).size;

/** Gives the pod's Leader object. */
export async function assertHandsOverOnDelete(scene: Scene, form: HolderForm): Promise<Json> {
  const { history } = scene;
  // A StatefulSet's only pod is not fenced, since its replacement could not start before its exit.
  const { web, leader, locks } = await deployLeader(scene, form, form.kind === 'StatefulSet' ? 2 : 1);
  const record = history.leaderRecord(leader);
  await deletePod(leader);
  for (const lock of locks) await assertReleasedBeforeSigterm(history, leader, lock);
  await until('a successor', () => locks.every((lock) => terms(scene, lock) > 1));
  await web.gone(leader);
  await history.assertOneWriter();
  return record;
}

export async function assertHandsOverOnCrash(scene: Scene, form: HolderForm): Promise<void> {
  const { history } = scene;
  const { leader, locks } = await deployLeader(scene, form);
  const crash = async (): Promise<void> => {
    if (recurs(form)) await afterRenewal(history);
    const before = locks.map((lock) => terms(scene, lock));
    await signalContainer(history.pod(leader), 'KILL');
    await until('a new term', () => locks.every((lock, i) => terms(scene, lock) > (before[i] ?? 0)));
  };
  await crash();
  if (!recurs(form)) await assertReleasedAfterExit(history, leader);
  else if (history.releases().length === 0) {
    // The next run has resumed under the same name. The kubelet holds the one after it back for 10 s.
    await until('the restart to show', () => history.pod(leader).status.containerStatuses[0].restartCount);
    await crash();
  }
  await history.catchUp('leases');
  for (const lock of locks) assert.equal(history.releases(lock)[0]?.by, 'lease-handoff', lock);
  await history.assertOneWriter();
}
