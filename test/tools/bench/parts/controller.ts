/** The controller's CPU, memory and writes in a large cluster where nothing changes hands. */
import { api, path, until } from '../../../lab/index.ts';
import { growCluster, measure, type Level } from '../load/level.ts';
import { countWrites, restarts } from '../load/meters.ts';
import { Population } from '../load/population.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, megabytes, percent, times } from '../report/report.ts';

export const controller: Part = {
  name: 'controller',
  async run({ quick, isLast, log }) {
    await using scene = await openBenchScene('load', { isLeft: isLast });
    scene.history.stop();
    const [pods, seconds] = quick ? [50, 3] : [1000, 20];
    const restartsBefore = await restarts();
    const writes = await countWrites(scene);
    const population = await Population.create(scene);
    // Lifting an earlier part's entry is a write.
    await until(
      'an empty Fence',
      async () => !Object.keys((await api.get(path('fences', '', 'default'))).pods ?? {})[0],
    );

    const at = async (size: number): Promise<Level> => {
      await growCluster(population, size, writes);
      log(`renewing ${count(population.leases)} Leases`);
      return measure(population, writes, seconds);
    };
    const tenth = await at(pods / 10);
    const full = await at(pods);
    if ((await restarts()) > restartsBefore) throw new Error('A replica restarted under the load');

    const growth = (what: keyof Level): number => full[what] / tenth[what];
    return {
      table: [
        ['Leases', 'Enrolled pods', 'Renewals a second', 'CPU, of one core', 'Memory', 'Writes'],
        ...[tenth, full].map((level) => [
          ...[level.leases, level.pods, level.renewalsPerSecond].map(count),
          percent(level.cores),
          megabytes(level.memory),
          count(level.writes),
        ]),
      ],
      verdicts: [
        atMost(
          `Memory with ${count(full.leases)} Leases and ${count(full.pods)} pods`,
          full.memory,
          130,
          megabytes,
        ),
        atMost('Memory, against a tenth of the objects', growth('memory'), growth('leases'), times),
        atMost('CPU, against a tenth of the load', growth('cores'), growth('renewalsPerSecond'), times),
        atMost('Writes while nothing changes hands', tenth.writes + full.writes, 0, count),
      ],
    };
  },
};
