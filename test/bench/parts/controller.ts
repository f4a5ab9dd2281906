/** The controller's CPU, memory and writes in a large cluster where nothing changes hands. */
import { api, path, product, sleep, until, type Json } from '../../lab/index.ts';
import { countWrites, usage } from '../load/meters.ts';
import { Population } from '../load/population.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, megabytes, percent, times } from '../report/report.ts';

interface Level {
  leases: number;
  pods: number;
  renewalsPerSecond: number;
  cores: number;
  memory: number;
  writes: number;
}

const CALM_MS = 1500;

async function settle({ pods }: Population, writes: () => Promise<number>): Promise<void> {
  const wait = { every: 1000, timeout: 180_000 };
  const leaders = async (): Promise<number> => {
    const { items, metadata } = await api.get(`${path('leaders')}?limit=1`);
    return items.length + (metadata.remainingItemCount ?? 0);
  };
  await until(`${pods} Leader objects`, async () => (await leaders()) === pods, wait);
  // A counter that saw not even these would make its zero worthless.
  if ((await writes()) === 0) throw new Error("The controller's writes are not being counted");
  // The slower replica may still be asking about the last pods.
  for (let tries = 0; tries < 10; tries++) {
    const before = await writes();
    await sleep(CALM_MS);
    if ((await writes()) === before) return;
  }
}

/** Each Lease is renewed once in `seconds`, if the machine can. */
async function measure(
  population: Population,
  writes: () => Promise<number>,
  seconds: number,
): Promise<Level> {
  const { leases, pods } = population;
  const written = await writes();
  const [before, started] = [await usage(), performance.now()];
  const renewals = await population.renew(leases / seconds, seconds);
  const [after, took] = [await usage(), (performance.now() - started) / 1000];
  return {
    leases,
    pods,
    renewalsPerSecond: renewals / took,
    cores: (after.cpuSeconds - before.cpuSeconds) / took,
    memory: Math.max(before.megabytes, after.megabytes),
    writes: (await writes()) - written,
  };
}

const restarts = async (): Promise<number> =>
  (await product.pods()).reduce(
    (sum: number, pod: Json) => sum + pod.status.containerStatuses[0].restartCount,
    0,
  );

export const controller: Part = {
  name: 'controller',
  async run({ quick, labStays, log }) {
    await using cleanUp = new AsyncDisposableStack();
    const scene = await openBenchScene('load');
    // Deleting the objects takes half as long as making them, and no part follows this one.
    if (labStays) cleanUp.use(scene);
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
      await population.growTo(size);
      await settle(population, writes);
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
          256,
          megabytes,
        ),
        atMost('Memory, against a tenth of the objects', growth('memory'), growth('leases'), times),
        atMost('CPU, against a tenth of the load', growth('cores'), growth('renewalsPerSecond'), times),
        atMost('Writes while nothing changes hands', tenth.writes + full.writes, 0, count),
      ],
    };
  },
};
