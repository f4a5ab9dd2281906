/** What the install costs a leader that only renews, a node, and every other writer in the cluster. */
import { api, NODE_NAME, path, product, stampOf, until, type Json, type Scene } from '../../../lab/index.ts';
import { admissionSwitch, POLICIES, WEBHOOKS } from '../load/admission-switch.ts';
import { awaitFencedPods, awaitFenceUnused, checkFence, fillFence } from '../load/fence.ts';
import { timeWrites, tokenOf } from '../load/writer.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, milliseconds, times, type Report } from '../report/report.ts';
import { createWatchedLease, WATCHED } from '../stamps.ts';
import { interleave, median, quantile } from '../statistics.ts';

const HEARTBEAT = path('leases', 'kube-node-lease', NODE_NAME);
/** The elector acquires, renews once and then sleeps, so that only the benchmark writes its Lease. */
const ASLEEP = [3600, 2400, 1200] as const;
const RULES = [
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update', 'patch'] },
  { apiGroups: [''], resources: ['secrets'], verbs: ['get', 'patch'] },
];
const KINDS = { renew: 'A steady renewal', patch: "Somebody else's write" } as const;
type Kind = keyof typeof KINDS;

interface State {
  name: string;
  installed: boolean;
  /** How many pods are in the Fence, if there is one. */
  fenced?: number;
  /** The most that each kind of write may take, against no product. */
  targets: Partial<Record<Kind, number>>;
}

/** How many reviews of Leases the replicas have answered. */
async function reviews(): Promise<number> {
  const { sum } = await product.metrics();
  const of = (route: string): number => sum('lease_handoff_admission_duration_seconds_count', { route });
  return of('stamp') + of('hand-over');
}

async function reviewsDuring(action: () => Promise<unknown>): Promise<number> {
  const before = await reviews();
  await action();
  return (await reviews()) - before;
}

/** Whether the API server has an acquisition stamped now. */
async function stamps(namespace: string): Promise<boolean> {
  const now = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: 'probe', leaseDurationSeconds: 15, acquireTime: now, renewTime: now };
  const metadata = { namespace, name: 'probe', labels: WATCHED };
  const lease = await api.create(
    { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec },
    '?dryRun=All',
  );
  return stampOf(lease) !== '';
}

async function awaitHeartbeat(): Promise<void> {
  const renewed = async (): Promise<string> => (await api.get(HEARTBEAT)).spec.renewTime;
  const last = await renewed();
  await until("the kubelet's next heartbeat", async () => (await renewed()) !== last, { every: 500 });
}

/** A stamped leader, whose token makes the writes. The lab serves ConfigMaps without a watch cache, so it gets a Secret. */
async function electWriter({ namespace, history, deploy }: Scene): Promise<Json> {
  await createWatchedLease(namespace, 'lock');
  await api.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'other' } });
  const flags = { 'write-every': '1s' };
  const elector = await deploy({
    kind: 'Pod',
    mode: 'enabled',
    timings: ASLEEP,
    drain: 0,
    rules: RULES,
    flags,
  });
  const { leader } = await elector.settled();
  // Its watch would be sent every write.
  history.stop();
  return leader;
}

async function compare(states: State[], quick: boolean): Promise<Report> {
  const hasFence = states.some(({ fenced }) => fenced !== undefined);
  if (hasFence) await awaitFencedPods();
  await using scene = await openBenchScene('writes');
  const { namespace, defer } = scene;
  const leader = await electWriter(scene);
  // A counter that missed even this call would make its zeros worthless.
  if ((await reviewsDuring(() => stamps(namespace))) === 0)
    throw new Error('Reviews of Leases are not being counted');
  const forHeartbeat = await reviewsDuring(awaitHeartbeat);

  const probes = [() => stamps(namespace), ...(hasFence ? [product.fenceHolds] : [])];
  const setProduct = await admissionSwitch([...POLICIES, ...WEBHOOKS], probes);
  if (hasFence) defer(() => fillFence(namespace, 0));
  defer(() => setProduct(true));
  const paths = { renew: path('leases', namespace, 'lock'), patch: path('secrets', namespace, 'other') };
  const job = { token: await tokenOf(leader), writes: quick ? 20 : 200 };

  const measured = (state: State) => ({ ...state, renew: [] as number[], patch: [] as number[] });
  const none = measured({ name: 'No product', installed: false, targets: {} });
  const ours = states.map(measured);
  let forRenewals = 0;
  for (const state of interleave([...ours, none], quick ? 1 : 10)) {
    await setProduct(state.installed);
    if (state.fenced !== undefined) await fillFence(namespace, state.fenced);
    forRenewals += await reviewsDuring(async () => {
      for (const kind of ['renew', 'patch'] as const)
        state[kind].push(...(await timeWrites({ ...job, kind, path: paths[kind] })));
    });
    if (state.fenced !== undefined) await checkFence(state.fenced);
    if (!stampOf(await api.get(paths.renew)).startsWith(leader.metadata.uid))
      throw new Error('The Lease lost its stamp during a measurement');
  }

  const ratios = ours.flatMap((state) =>
    (Object.entries(state.targets) as [Kind, number][]).map(([kind, target]) => {
      const what = `${KINDS[kind]}, against no product: ${state.name.toLowerCase()}`;
      return atMost(what, median(state[kind]) / median(none[kind]), target, times);
    }),
  );
  return {
    table: [
      [
        'Install',
        'Writes of each kind',
        ...Object.values(KINDS).flatMap((kind) => [`${kind}: median`, 'p99']),
      ],
      ...[none, ...ours].map(({ name, renew, patch }) => [
        name,
        count(renew.length),
        ...[renew, patch].flatMap((each) => [median(each), quantile(each, 0.99)]).map(milliseconds),
      ]),
    ],
    verdicts: [
      ...ratios,
      atMost('Calls to the webhook for steady renewals', forRenewals, 0, count),
      atMost("Calls to the webhook for a node's heartbeat", forHeartbeat, 0, count),
    ],
  };
}

export const writes: Part = {
  name: 'writes',
  run: ({ quick }) =>
    compare(
      [
        { name: '100 pods fenced', installed: true, fenced: 100, targets: { patch: 1.25 } },
        { name: 'No pod fenced', installed: true, fenced: 0, targets: { renew: 1.1, patch: 1.1 } },
      ],
      quick,
    ),
};

export const writesWithoutFence: Part = {
  name: 'writes-no-fence',
  async run({ quick, isLast }) {
    await using cleanUp = new AsyncDisposableStack();
    const values = product.values();
    await awaitFenceUnused();
    if (!isLast) cleanUp.defer(() => product.install(values));
    await product.install({ ...values, fence: { enabled: false } });
    return await compare(
      [{ name: 'No fence', installed: true, targets: { renew: 1.03, patch: 1.03 } }],
      quick,
    );
  },
};
