/** What the fence costs every other writer in the cluster. */
import {
  api,
  path,
  product,
  sleep,
  supportingObjects,
  until,
  workloadObject,
  WRITES_PREFIX,
  type Json,
} from '../../../lab/index.ts';
import { admissionSwitch, POLICIES } from '../load/admission-switch.ts';
import { timeWrites, tokenOf } from '../load/writer.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, milliseconds, times } from '../report/report.ts';
import { interleave, median, most, quantile } from '../statistics.ts';

const FENCE = path('fences', '', 'default');
const FENCED_PODS = 100;
/** The controller looks once for the pod of each new entry. */
const SETTLE_MS = 1200;

/** The fence looks at a token's pod, so the writer has one. That pod is never scheduled. */
async function podToken(namespace: string): Promise<string> {
  await Promise.all(supportingObjects(namespace, {}).map(api.apply));
  const draft = workloadObject(namespace, { kind: 'Pod', image: 'none' });
  draft.spec.schedulingGates = [{ name: 'bench' }];
  return tokenOf(await until('the pod to be admitted', () => api.create(draft)));
}

/** Replaces the entries, of which earlier parts may have left some. */
async function fence(namespace: string, pods: number): Promise<void> {
  const entries = Array.from({ length: pods }, (_, i): [string, Json] => [
    crypto.randomUUID(),
    { namespace, name: `gone-${i}`, locks: [`${namespace}/lock-${i}=gone-${i}_${crypto.randomUUID()}`] },
  ]);
  await api.patch(FENCE, [{ op: 'add', path: '/pods', value: Object.fromEntries(entries) }]);
  if (pods > 0) await sleep(SETTLE_MS);
}

export const unrelatedWrite: Part = {
  name: 'unrelated-write',
  async run({ quick }) {
    const fenced = async (): Promise<Json[]> => Object.values((await api.get(FENCE)).pods ?? {});
    // Emptying the Fence under a pod that still runs would be the very fault that it prevents.
    await until('the fenced pods to be gone', async () => {
      const pods = await Promise.all(
        (await fenced()).map((pod) => api.find(path('pods', pod.namespace, pod.name))),
      );
      return !pods.some(Boolean);
    });
    await using scene = await openBenchScene('write');
    const { namespace } = scene;
    // Its watch would be sent every write.
    scene.history.stop();
    const setPolicy = await admissionSwitch(POLICIES, [product.fenceHolds]);
    scene.defer(() => fence(namespace, 0));
    scene.defer(() => setPolicy(true));
    const job = {
      kind: 'patch' as const,
      path: path('configmaps', namespace, `${WRITES_PREFIX}lock`),
      token: await podToken(namespace),
      writes: quick ? 20 : 200,
    };

    const state = (name: string, policy: boolean, pods: number) => ({
      name,
      policy,
      pods,
      latencies: [] as number[],
    });
    const none = state('No policy', false, 0);
    const ours = [0, FENCED_PODS].map((pods) => state(`${pods} pods fenced`, true, pods));
    for (const { policy, pods, latencies } of interleave([...ours, none], quick ? 1 : 6)) {
      await setPolicy(policy);
      await fence(namespace, pods);
      latencies.push(...(await timeWrites(job)));
      if ((await fenced()).length !== pods) throw new Error('The Fence changed during a measurement');
    }
    return {
      table: [
        ['Fence', 'Writes', 'Median', 'p99', 'Worst'],
        ...[none, ...ours].map(({ name, latencies }) => [
          name,
          count(latencies.length),
          ...[median(latencies), quantile(latencies, 0.99), most(latencies)].map(milliseconds),
        ]),
      ],
      verdicts: ours.map(({ name, latencies }) =>
        atMost(
          `Latency with ${name}, against no policy`,
          median(latencies) / median(none.latencies),
          1.25,
          times,
        ),
      ),
    };
  },
};
