/** Runs the commands of "Uninstall" in docs/install.md. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import {
  api,
  cluster,
  deletePod,
  type Json,
  kubectl,
  labTest,
  PRODUCT,
  product,
  ROOT,
  signalContainer,
  sleep,
  until,
} from '../lab/index.ts';

const section = readFileSync(join(ROOT, 'docs/install.md'), 'utf8')
  .split(/^## /m)
  .find((text) => text.startsWith('Uninstall'))!;
const [stopController, awaitFencedPods, remove, cleanLeases] = [...section.matchAll(/```sh\n(.*?)```/gs)].map(
  ([, commands]) => commands,
);

/** The pauses are cut short: they let cached tokens expire, and here a pod that is gone has no process left. */
const run = (commands: string) => cluster.run(['bash', '-ec', `sleep() { command sleep 0.5; }\n${commands}`]);

/** Every object, of any kind, that is in our namespace or has our name. */
async function remains(): Promise<string[]> {
  const kinds = (await kubectl(['api-resources', '--verbs=list', '--output=name'])).trim().split('\n');
  const wanted = kinds.filter((kind) => !/^(events|componentstatuses)\b/.test(kind));
  const { items } = JSON.parse(await kubectl(['get', wanted.join(), '--all-namespaces', '--output=json']));
  // An empty list of policies has no `items` in 1.30, so kubectl prints it as an object with no name.
  return items
    .filter(
      ({ metadata }: Json) =>
        metadata.namespace === PRODUCT || (!metadata.namespace && metadata.name?.includes(PRODUCT)),
    )
    .map(({ kind, metadata }: Json) => `${kind}/${metadata.name}`)
    .sort();
}

/** The controller is stopped, so the made-up Leader and offer stay. Each must hold the uninstall up by itself. */
async function assertWaitsForOffers(namespace: string): Promise<void> {
  const signs = {
    granted: (uid: string) => ({
      apiVersion: 'lease-handoff.io/v1alpha1',
      kind: 'Leader',
      metadata: { name: uid },
      spec: { wait: 'granted' },
    }),
    offered: (uid: string) => ({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'offered', namespace, labels: { 'lease-handoff.io/offered': uid } },
    }),
  };
  // Here the loop's first pause ends it, with a status of its own.
  const awaitOnce = () =>
    cluster.run(['bash', '-c', `sleep() { exit $(($1 == 2 ? 75 : 0)); }\n${awaitFencedPods}`]);
  for (const [name, signOf] of Object.entries(signs)) {
    const spec = { schedulingGates: [{ name: 'never' }], containers: [{ name: 'app', image: 'none' }] };
    const pod = await api.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace }, spec });
    await api.create(signOf(pod.metadata.uid));
    await assert.rejects(awaitOnce(), { code: 75 });
    await deletePod(pod);
  }
  await awaitOnce();
}

/** A made-up Lease has all that a killed hook or an offer can leave, and a label and an annotation of the app's own. */
async function assertCleansLeases(namespace: string): Promise<void> {
  const withOurs = (...names: string[]) => ({
    team: 'web',
    ...Object.fromEntries(names.map((name) => [`lease-handoff.io/${name}`, 'true'])),
  });
  const labels = withOurs('watched', 'offered');
  const annotations = withOurs('holder', 'leaving', 'declined', 'until', 'signed-off');
  await api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'leftovers', namespace, labels, annotations },
  });
  const keysOf = async (name: string): Promise<string[]> => {
    const { metadata } = JSON.parse(await kubectl(['get', 'lease', name, '-n', namespace, '--output=json']));
    return [metadata.labels, metadata.annotations].flatMap((map) => Object.keys(map ?? {}));
  };
  assert.ok((await keysOf('lock')).includes('lease-handoff.io/watched'));

  await run(cleanLeases);
  assert.deepEqual(await keysOf('lock'), []);
  assert.deepEqual(await keysOf('leftovers'), ['team', 'team']);
}

const values = product.values();
after(() => product.install(values));

labTest(
  'an uninstall waits for the fenced and the waiting, and leaves pods that stop properly',
  async ({ deploy, history, namespace }) => {
    const OWN_HOOK_SECONDS = 2;
    const web = await deploy({
      mode: 'pre-stop',
      drain: 100,
      patch: ({ spec }) => {
        spec.terminationGracePeriodSeconds = 120;
        spec.containers[0].lifecycle = { preStop: { sleep: { seconds: OWN_HOOK_SECONDS } } };
      },
    });
    const { leader: draining } = await web.settled();
    await deletePod(draining);
    const leader = await web.successor(draining);
    await web.ready();
    assert.ok(history.fenceEntry(draining));

    await run(stopController);
    assert.deepEqual(await product.pods(), []);
    const waiting = run(awaitFencedPods);
    assert.equal(await Promise.race([waiting, sleep(3000, 'still waiting')]), 'still waiting');
    assert.ok(history.pod(draining));
    await signalContainer(draining, 'KILL');
    await waiting;
    await assertWaitsForOffers(namespace);
    await run(remove);

    const documented = ['Namespace/lease-handoff', 'Secret/lease-handoff-tls'];
    const inEveryNamespace = ['ConfigMap/kube-root-ca.crt', 'ServiceAccount/default'];
    const left = [...documented, ...inEveryNamespace].sort();
    await until(
      'only what the docs list to remain',
      async () => assert.deepEqual(await remains(), left) ?? true,
      {
        every: 1000,
      },
    );
    await assertCleansLeases(namespace);
    assert.equal((await web.leader()).metadata.uid, leader.metadata.uid);

    // Its hook now finds nothing of ours. It must run the app's own, release nothing, and leave the pod unfenced.
    assert.equal(leader.spec.containers[0].lifecycle.preStop.exec.command[0], '/.lease-handoff/shim');
    const deletedAt = Date.now();
    await deletePod(leader);
    const sigterm = await until('SIGTERM', () => history.logged(leader, 'sigterm')[0], { timeout: 30_000 });
    assert.ok(sigterm.at - deletedAt >= OWN_HOOK_SECONDS * 1000);
    const written = history.writes().length;
    await until('the leader to write as it drains', () => history.writes().length > written + 1);
    assert.equal(history.writes().at(-1)?.pod, leader.metadata.name);
    assert.equal(history.releases().length, 1);
    assert.deepEqual(history.events('FailedPreStopHook'), []);
    await history.assertOneWriter();

    const replacement = await until('a new pod', () =>
      history.changes('pods').findLast(({ type, at }) => type === 'ADDED' && at >= deletedAt),
    );
    assert.equal(replacement.object.spec.initContainers, undefined);
  },
);
