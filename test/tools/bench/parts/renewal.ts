/** What the stamp costs a leader that only renews, and a node. */
import { api, NODE_NAME, path, product, stampOf, until } from '../../../lab/index.ts';
import { admissionSwitch, POLICIES, WEBHOOKS } from '../load/admission-switch.ts';
import { timeWrites, tokenOf } from '../load/writer.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, milliseconds, times } from '../report/report.ts';
import { createWatchedLease, WATCHED } from '../stamps.ts';
import { interleave, median, most, quantile } from '../statistics.ts';

const HEARTBEAT = path('leases', 'kube-node-lease', NODE_NAME);
/** The elector acquires, renews once and then sleeps, so that only the benchmark writes its Lease. */
const ASLEEP = [3600, 2400, 1200] as const;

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

export const renewal: Part = {
  name: 'renewal',
  async run({ quick }) {
    await using scene = await openBenchScene('renewal');
    const { namespace, history } = scene;
    await createWatchedLease(namespace, 'lock');
    const elector = await scene.deploy({
      kind: 'Pod',
      mode: 'pre-stop',
      timings: ASLEEP,
      drain: 0,
      flags: { 'write-every': '1s' },
    });
    const { leader } = await elector.settled();
    // Its watch would be sent every write.
    history.stop();
    // A counter that missed even this call would make its zeros worthless.
    if ((await reviewsDuring(() => stamps(namespace))) === 0)
      throw new Error('Reviews of Leases are not being counted');
    const forHeartbeat = await reviewsDuring(awaitHeartbeat);

    const setProduct = await admissionSwitch(
      [...POLICIES, ...WEBHOOKS],
      [product.fenceHolds, () => stamps(namespace)],
    );
    scene.defer(() => setProduct(true));
    const job = {
      kind: 'renew' as const,
      path: path('leases', namespace, 'lock'),
      token: await tokenOf(leader),
      writes: quick ? 20 : 200,
    };
    const state = (name: string, on: boolean) => ({ name, on, latencies: [] as number[], reviews: 0 });
    const [ours, none] = [state('Installed', true), state('No policy, no webhook', false)];
    for (const each of interleave([ours, none], quick ? 1 : 10)) {
      await setProduct(each.on);
      each.reviews += await reviewsDuring(async () => each.latencies.push(...(await timeWrites(job))));
      const lease = await api.get(job.path);
      if (!stampOf(lease).startsWith(leader.metadata.uid))
        throw new Error('The Lease lost its stamp during a measurement');
    }
    return {
      table: [
        ['lease-handoff', 'Renewals', 'Median', 'p99', 'Worst', 'Calls to the webhook'],
        ...[none, ours].map(({ name, latencies, reviews }) => [
          name,
          count(latencies.length),
          ...[median(latencies), quantile(latencies, 0.99), most(latencies)].map(milliseconds),
          count(reviews),
        ]),
      ],
      verdicts: [
        atMost('Calls to the webhook for steady renewals', ours.reviews, 0, count),
        atMost(
          "A steady renewal's latency, against no product",
          median(ours.latencies) / median(none.latencies),
          1.15,
          times,
        ),
        atMost("Calls to the webhook for a node's heartbeat", forHeartbeat, 0, count),
      ],
    };
  },
};
