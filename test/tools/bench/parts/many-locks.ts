/** The controller's CPU for one pod that holds many locks, as a sharded controller does. */
import { api, path, until } from '../../../lab/index.ts';
import { awaitQuiet, measure, type Level } from '../load/level.ts';
import { countWrites, restarts } from '../load/meters.ts';
import { Population } from '../load/population.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, milliseconds, percent, times } from '../report/report.ts';

export const manyLocks: Part = {
  name: 'many-locks',
  async run({ quick, log }) {
    await using scene = await openBenchScene('locks');
    scene.history.stop();
    const [locks, seconds] = quick ? [50, 3] : [1000, 10];
    const restartsBefore = await restarts();
    const writes = await countWrites(scene);
    const population = await Population.create(scene);
    const pod = await population.addPod();
    const recorded = async (): Promise<number> =>
      (await api.find(path('leaders', '', pod.metadata.uid)))?.spec.locks.length;

    const at = async (size: number): Promise<Level> => {
      await population.fillTo(size, pod);
      await until(`a Leader with ${size} locks`, async () => (await recorded()) === size, { every: 1000 });
      await awaitQuiet(writes);
      log(`renewing ${count(size)} Leases`);
      return measure(population, writes, seconds);
    };
    const tenth = await at(locks / 10);
    const full = await at(locks);
    if ((await restarts()) > restartsBefore) throw new Error('A replica restarted under the load');

    return {
      table: [
        ['Locks of one pod', 'Renewals a second', 'CPU, of one core', 'CPU for each renewal', 'Writes'],
        ...[tenth, full].map(({ leases, renewalsPerSecond, cores, writes }) => [
          count(leases),
          count(renewalsPerSecond),
          percent(cores),
          milliseconds((cores / renewalsPerSecond) * 1000),
          count(writes),
        ]),
      ],
      verdicts: [
        atMost(
          `CPU with ${count(full.leases)} locks in one pod, against ${count(tenth.leases)}`,
          full.cores / tenth.cores,
          full.renewalsPerSecond / tenth.renewalsPerSecond,
          times,
        ),
      ],
    };
  },
};
