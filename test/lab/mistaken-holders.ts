/** Arrangements in which a holder's name misleads. Each must end with one writer, with the stamp and without it. */
import assert from 'node:assert/strict';
import { assertReleasedAfterExit, reportOfExit } from './after-exit.ts';
import { api, path } from './api.ts';
import { electorArgs, type ElectorOptions } from './elector-manifests.ts';
import type { History } from './history.ts';
import { busyboxImage } from './images.ts';
import { callPod, deletePod } from './pods.ts';
import { enforcePolicy } from './policies.ts';
import { deployUnawareLeader } from './pre-stop.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { sleep, until } from './wait.ts';

export const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** A free Lease that has the label already, so that its first acquisition is stamped. */
export function createWatchedLease(namespace: string, name = 'lock'): Promise<Json> {
  const metadata = { namespace, name, labels: { 'lease-handoff.io/watched': 'true' } };
  return api.create({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata });
}

/** Gives a wrong release, and a standby that polls each second, time to show. */
export async function assertLeftAlone(history: History, lock = 'lock'): Promise<void> {
  await sleep(3000);
  await history.assertOneWriter();
  await history.catchUp('leases');
  assert.deepEqual(history.releases(lock), []);
}

/** Waits until the second of the Lease's next renewal is over, since the kubelet's times are whole seconds. */
export async function afterRenewal(history: History, lock = 'lock'): Promise<void> {
  const { renewTime } = history.lease(lock).spec;
  await until('a renewal', () => history.lease(lock).spec.renewTime !== renewTime);
  await sleep(1000);
}

/** Deletes a `pre-stop` leader that must keep its lock until it has exited. Gives the reason in its Leader. */
export async function assertWaitsForExit(scene: Scene, options: ElectorOptions): Promise<string> {
  const { history } = scene;
  // A bare pod's lock that no pod wrote is freed only once a renewal is overdue, so the retry period must be short.
  const { old, leader, next } = await deployUnawareLeader(scene, {
    drain: 4,
    timings: [137, 107, 2],
    ...options,
  });
  const { reason } = history.leaderRecord(leader).spec;
  await deletePod(leader);
  await next.leader();
  await old.gone(leader);
  await history.assertOneWriter();
  await assertReleasedAfterExit(history, leader);
  assert.equal(history.fenced(leader), undefined);
  return reason;
}

/** A volume with a token of the account `old` that is bound to no pod. */
export async function secretTokenVolume(namespace: string): Promise<Json> {
  await api.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'old' } });
  const annotations = { 'kubernetes.io/service-account.name': 'old' };
  const metadata = { namespace, name: 'unbound', annotations };
  await api.create({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/service-account-token',
    metadata,
  });
  await until('the token', async () => (await api.get(path('secrets', namespace, 'unbound'))).data?.token);
  return { name: 'unbound', secret: { secretName: 'unbound' } };
}

/** The elector writes with a Secret's token, and only a sidecar has the pod's own. */
export async function secretToken(scene: Scene): Promise<void> {
  const [unbound, image] = await Promise.all([secretTokenVolume(scene.namespace), busyboxImage()]);
  const sources = [{ serviceAccountToken: { path: 'token' } }, { configMap: { name: 'kube-root-ca.crt' } }];
  const mount = (name: string): Json => ({ volumeMounts: [{ name, mountPath: TOKEN_FOLDER }] });
  await assertWaitsForExit(scene, {
    patch: ({ spec }) => {
      spec.automountServiceAccountToken = false;
      spec.volumes = [unbound, { name: 'own', projected: { sources } }];
      spec.containers = [
        { ...spec.containers[0], ...mount('unbound') },
        { name: 'sidecar', image, imagePullPolicy: 'Never', ...mount('own') },
      ];
    },
  });
}

/** A labelled `web-0` is deleted while an unlabelled `web-0` of another namespace leads. */
export async function namesake(scene: Scene, mode = 'after-exit'): Promise<void> {
  const { deploy, history, namespace } = scene;
  const web = { kind: 'StatefulSet', replicas: 1, locks: [`${namespace}/lock`] } satisfies ElectorOptions;
  // A standby leaves no trace, so an idle process can stand for it, and cannot win the lock by accident.
  const idle = await deploy({
    ...web,
    namespace: await scene.addNamespace(),
    image: await busyboxImage(),
    mode,
    annotations: { locks: `${namespace}/lock` },
  });
  const [standby] = await idle.ready();
  await createWatchedLease(namespace);
  const leading = await deploy({ ...web, drain: 0, timings: [137, 107, 60] });
  await leading.settled();
  await (await deploy({ name: 'next', kind: 'Pod', drain: 0 })).ready();

  await deletePod(standby);
  await idle.gone(standby);
  await assertLeftAlone(history);
  assert.equal(history.fenced(standby), undefined);
}

/** The container `app` holds the Lease `a` and crashes for good. Its sibling holds `b` under the same name. */
export async function twoElectors(
  { deploy, history, namespace }: Scene,
  annotations: Record<string, string> = { container: 'app', locks: 'a,b' },
): Promise<void> {
  const locks = ['a', 'b'];
  await Promise.all(locks.map((lock) => createWatchedLease(namespace, lock)));
  const argsFor = (lock: string, port: number): string[] =>
    electorArgs({ locks: [lock], timings: [137, 107, 60], flags: { identity: '{hostname}', port } });
  const web = await deploy({
    kind: 'Pod',
    mode: 'after-exit',
    annotations,
    locks,
    args: argsFor('a', 8080),
    patch: ({ spec }) => {
      spec.restartPolicy = 'Never';
      spec.containers.push({ ...spec.containers[0], name: 'sibling', args: argsFor('b', 8081) });
    },
  });
  const { leader } = await web.settled();
  await web.recorded(leader, 2);
  await (await deploy({ name: 'next', kind: 'Pod', locks, drain: 0 })).ready();

  await callPod(leader, '/exit?code=1');
  await until('the status that shows the crash', () => reportOfExit(history, leader));
  await assertLeftAlone(history, 'b');
}

/** Has the API server refuse every status that shows a restarted container, as if the kubelet were slow to send it. */
async function hideRestarts({ defer }: Scene, pod: Json): Promise<void> {
  const { namespace, name } = pod.metadata;
  await enforcePolicy(defer, namespace, {
    matchConstraints: {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceRules: [
        { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/status'] },
      ],
    },
    validations: [{ expression: 'object.status.?containerStatuses.orValue([]).all(c, c.restartCount == 0)' }],
  });
  const restart = [{ op: 'replace', path: '/status/containerStatuses/0/restartCount', value: 1 }];
  const probe = (): Promise<Json> => api.patch(`${path('pods', namespace, name)}/status?dryRun=All`, restart);
  await until('a refusal', () => assert.rejects(probe(), /denied request/).then(() => true));
}

/** A restarted container leads again without a write, as Linkerd's does, while the status shows only its crash. */
export async function silentResumer(scene: Scene): Promise<void> {
  const { deploy, history } = scene;
  const flags = { style: 'silent', identity: '{pod}', 'user-agent': 'policy-controller' };
  const web = await deploy({ replicas: 1, mode: 'after-exit', drain: 0, timings: [137, 107, 10], flags });
  const { leader } = await web.settled();
  await (await deploy({ name: 'next', kind: 'Pod', drain: 0 })).ready();
  await hideRestarts(scene, leader);
  await afterRenewal(history);

  await callPod(leader, '/exit?code=1');
  await until('the next run to lead', () => new Set(history.writes().map(({ term }) => term)).size > 1);
  await afterRenewal(history);
  await assertLeftAlone(history);
}

/** A Lease that only says who was alive last, as the VPA's admission controller keeps. */
export async function heartbeat({ deploy, history }: Scene): Promise<void> {
  const flags = { style: 'heartbeat', identity: '{hostname}' };
  const web = await deploy({ replicas: 1, mode: 'pre-stop', flags });
  const [pod] = await web.ready();
  await until('a beat', () => history.lease());
  await afterRenewal(history);
  await web.scale(0);
  await web.gone(pod);
  await sleep(2000);

  await history.catchUp('leases');
  const writers = history.changes('leases').flatMap(({ object }) => object.metadata.managedFields);
  assert.deepEqual([...new Set(writers.map(({ manager }) => manager))], ['elector']);
  assert.deepEqual([history.changes('leaders'), history.fenced(pod)], [[], undefined]);
}

/** A CloudNativePG instance, whose blank holder would tell a replica that the database has stopped. */
export function databaseInstance(scene: Scene): Promise<string> {
  return assertWaitsForExit(scene, {
    flags: { identity: '{pod}' },
    patch: ({ metadata }) => void (metadata.labels['cnpg.io/cluster'] = 'lock'),
  });
}
