/** Removes the install, in some way, under one leader that drains behind the fence and one that offers its lock. */
import assert from 'node:assert/strict';
import { api, path } from './api.ts';
import { kubectl, signalContainer } from './cluster.ts';
import type { ElectorOptions, Timings } from './elector-manifests.ts';
import { deployWaiter, GATE_POLICY, offerOf, renewedOffer } from './offer.ts';
import { deletePod } from './pods.ts';
import { assertReleasedBeforeSigterm, deployUnawareLeader } from './pre-stop.ts';
import { PRODUCT } from './product.ts';
import { openScene, type Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

/** They work on until the test kills them. */
const SLOW_DRAIN: ElectorOptions = {
  drain: 280,
  patch: ({ spec }) => void (spec.terminationGracePeriodSeconds = 300),
};

/** Every object, of any kind, that is in our namespace or has our name. */
export async function ourObjects(): Promise<Json[]> {
  const kinds = (await kubectl(['api-resources', '--verbs=list', '--output=name'])).trim().split('\n');
  const wanted = kinds.filter((kind) => !/^(events|componentstatuses)\b/.test(kind));
  const { items } = JSON.parse(await kubectl(['get', wanted.join(), '--all-namespaces', '--output=json']));
  // An empty list of policies has no `items` in 1.30, so kubectl prints it as an object with no name.
  return items.filter(
    ({ kind, metadata }: Json) =>
      kind === 'Fence' || metadata.namespace === PRODUCT || metadata.name?.includes(PRODUCT),
  );
}

const titleOf = ({ kind, metadata }: Json): string => `${kind}/${metadata.name}`;

/** What `helm uninstall` leaves: the Namespace, what Kubernetes puts in each, and the lab's certificate. */
export const LEFT_BY_HELM = [
  'ConfigMap/kube-root-ca.crt',
  'Namespace/lease-handoff',
  'Secret/lease-handoff-tls',
  'ServiceAccount/default',
];

export async function assertOnlyRemain(titles: string[]): Promise<void> {
  const check = async (): Promise<boolean> => {
    assert.deepEqual((await ourObjects()).map(titleOf).sort(), titles);
    return true;
  };
  await until('the install to be gone', check, { every: 1000 });
}

export async function assertNothingHeld(): Promise<void> {
  const check = async (): Promise<boolean> => {
    const held = (await ourObjects()).filter(({ metadata: m }) => m.finalizers ?? m.deletionTimestamp);
    assert.deepEqual(held.map(titleOf), []);
    return true;
  };
  await until('the finalizers to be gone', check, { every: 1000 });
}

/** Our labels and annotations on the install's Namespace, and on the Leases in these. */
export async function ourKeys(namespaces: string[]): Promise<string[]> {
  const leases = await Promise.all(namespaces.map((namespace) => api.list(path('leases', namespace))));
  return [...leases.flat(), await api.find(path('namespaces', '', PRODUCT))]
    .flatMap((object) => Object.keys({ ...object?.metadata.labels, ...object?.metadata.annotations }))
    .filter((key) => key.includes('lease-handoff.io/'));
}

export async function startHandovers(
  scene: Scene,
  { timings = [8, 6, 1], namespace }: { timings?: Timings; namespace?: string } = {},
) {
  const other = await openScene('offer', { namespace });
  scene.defer(other.close);
  const [{ old, leader: fenced, next }, waiter] = await Promise.all([
    deployUnawareLeader(scene, SLOW_DRAIN),
    deployWaiter(other, { ...SLOW_DRAIN, timings }),
  ]);
  await deletePod(fenced);
  await assertReleasedBeforeSigterm(scene.history, fenced);
  await deletePod(waiter.leader);
  const offer = await offerOf(other.history, waiter.leader);
  await Promise.all([renewedOffer(other.history), next.leader()]);

  /** Without their finalizers the policies would stop within about a second. Five writes are tried in each. */
  async function assertGuarded(): Promise<void> {
    const tried = (): number =>
      ['write-refused', 'write-accepted'].flatMap((msg) => scene.history.logged(fenced, msg)).length;
    const before = tried();
    await until('more writes of the fenced leader', () => tried() > before + 15);
    await scene.history.assertOneWriter();
    const metadata = {
      labels: { 'lease-handoff.io/offered': 'probe' },
      annotations: { 'lease-handoff.io/gate-probe': 'true' },
    };
    const probe = api.patch(`${path('leases', other.namespace, 'lock')}?dryRun=All`, { metadata });
    await assert.rejects(probe, new RegExp(GATE_POLICY));
  }

  /** Ends both old leaders, and gives the time in which the offered lock had no leader. */
  async function end(): Promise<number> {
    await until('the wait to end', () => other.history.logged(waiter.leader, 'sigterm')[0]);
    await Promise.all([fenced, waiter.leader].map((pod) => signalContainer(pod, 'KILL')));
    await Promise.all([old.gone(fenced), waiter.web.gone(waiter.leader)]);
    await waiter.web.successor(waiter.leader);
    await Promise.all([scene, other].map(({ history }) => history.assertOneWriter()));

    const writes = other.history.writes();
    const first = writes.findIndex(({ term }) => term !== writes[0]?.term);
    const gap = (writes[first]?.at ?? NaN) - (writes[first - 1]?.at ?? NaN);
    // client-go polls up to 2.2 periods apart: once to see the last renewal, and once to see that it has expired.
    assert.ok(
      gap < (timings[0] + 4.4 * timings[2] + 2) * 1000,
      `The gap was ${gap} ms, which is more than plain expiry`,
    );
    return gap;
  }
  const namespaces = [scene.namespace, other.namespace];
  return { fenced, waiter, offer, offerHistory: other.history, namespaces, assertGuarded, end };
}
