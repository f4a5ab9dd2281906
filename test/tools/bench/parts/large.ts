/** The controller's memory in a very large cluster, through a restart of the API server. */
import { api, cluster, path, PRODUCT, product, until } from '../../../lab/index.ts';
import { growCluster } from '../load/level.ts';
import { countWrites, peakMegabytes, restarts, usage } from '../load/meters.ts';
import { Population } from '../load/population.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, megabytes, seconds } from '../report/report.ts';

const RENEWALS_PER_SECOND = 250;
const BYTES: Record<string, number> = { Mi: 2 ** 20, Gi: 2 ** 30 };

/** The lab does not enforce it, so the peak is compared with it. */
async function limitInMegabytes(): Promise<number> {
  const { spec } = await api.get(path('deployments', PRODUCT, PRODUCT));
  const limit: string = spec.template.spec.containers[0].resources.limits.memory;
  return (parseInt(limit) * (BYTES[limit.slice(-2)] ?? NaN)) / 1e6;
}

export const large: Part = {
  name: 'large',
  slow: true,
  async run({ quick, isLast, log }) {
    await using scene = await openBenchScene('large', { isLeft: isLast });
    scene.history.stop();
    const [pods, renewSeconds] = quick ? [50, 3] : [10_000, 30];
    const restartsBefore = await restarts();
    const population = await Population.create(scene);
    await growCluster(population, pods, await countWrites(scene));
    const level = async (when: string): Promise<string[]> => {
      await population.renew(RENEWALS_PER_SECOND, renewSeconds);
      return [when, megabytes((await usage()).megabytes), megabytes(await peakMegabytes())];
    };
    const before = await level('Before the restart');

    log(`restarting the API server, under ${count(population.leases)} Leases`);
    await cluster.restart('apiserver');
    const returned = performance.now();
    const size = `${count(population.leases)} Leases and ${count(pods)} pods`;
    const newcomer = await population.addLeader();
    const recorded = path('leaders', '', newcomer.metadata.uid);
    await until('the Leader of a new pod', () => api.find(recorded), { timeout: 300_000, every: 500 });
    const caughtUp = seconds((performance.now() - returned) / 1000);
    await product.ready();
    const after = await level(`After it, with a new leader known in ${caughtUp}`);

    const what = `Peak memory with ${size}, through a restart of the API server`;
    return {
      table: [['When', 'Memory', 'Peak memory'], before, after],
      verdicts: [
        atMost(what, await peakMegabytes(), await limitInMegabytes(), megabytes),
        atMost('Restarts of a replica', (await restarts()) - restartsBefore, 0, count),
      ],
    };
  },
};
