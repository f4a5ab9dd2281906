/** How long the commands take, on a small input and on a large one. */
import { stringify } from 'yaml';
import {
  electorArgs,
  helm,
  PRODUCT,
  product,
  supportingObjects,
  until,
  workloadObject,
} from '../../../lab/index.ts';
import { growCluster } from '../load/level.ts';
import { countWrites } from '../load/meters.ts';
import { Population } from '../load/population.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, count, seconds, times } from '../report/report.ts';
import { median } from '../statistics.ts';

/** The median of several runs, in seconds. A command that fails is an error. */
async function time(runs: number, args: string[], input?: string): Promise<number> {
  const taken: number[] = [];
  while (taken.length < runs) {
    const started = performance.now();
    await product.cli(args, { input });
    taken.push((performance.now() - started) / 1000);
  }
  return median(taken);
}

/** Deployments, each with its account, rights and ConfigMap. */
function manifest(workloads: number): string {
  const objects = Array.from({ length: workloads }, (_, i) => {
    const options = { name: `app-${i}`, image: 'app', args: electorArgs({}) };
    return [...supportingObjects('shop', options), workloadObject('shop', options)];
  });
  return objects
    .flat()
    .map((object) => stringify(object, { aliasDuplicateObjects: false }))
    .join('---\n');
}

/** It has work to do only once, and only after Helm's part. */
async function timeUninstall(): Promise<number> {
  await helm(['uninstall', PRODUCT, '--namespace', PRODUCT]);
  await until('the controller to be gone', async () => (await product.pods()).length === 0);
  return time(1, ['uninstall']);
}

export const commands: Part = {
  name: 'commands',
  slow: true,
  async run({ quick, isLast, log }) {
    const [runs, few, many] = quick ? [1, 2, 50] : [3, 4, 4000];
    const values = product.values();
    await using cleanUp = new AsyncDisposableStack();
    if (!isLast) cleanUp.defer(() => product.install(values));

    const status = (): Promise<number> => time(runs, ['status', '--all-namespaces']);
    /** Gives the times of `status` at each of these sizes, and a row for the last. The product is then gone. */
    const at = async (sizes: number[], isLeft: boolean): Promise<{ statuses: number[]; row: string[] }> => {
      await using scene = await openBenchScene('commands', { isLeft });
      scene.history.stop();
      const [population, writes] = [await Population.create(scene), await countWrites(scene)];
      const statuses: number[] = [];
      for (const pods of sizes) {
        await growCluster(population, pods, writes);
        log(`timing the commands, with ${count(population.leases)} Leases`);
        statuses.push(await status());
      }
      const taken = [
        statuses.at(-1) ?? NaN,
        await time(runs, ['check']),
        await time(runs, ['inject', '--election', 'enabled', '-'], manifest(population.pods)),
        await timeUninstall(),
      ];
      const size = `${count(population.leases)} Leases and ${count(population.pods)} pods`;
      return { statuses, row: [size, ...taken.map(seconds)] };
    };
    const small = await at([few], false);
    await product.install(values);
    const large = await at([many / 10, many], isLast);

    const [tenth = NaN, full = NaN] = large.statuses;
    return {
      table: [
        ['Input', 'status -A: median', 'check: median', 'inject: median', 'uninstall: one run'],
        small.row,
        large.row,
      ],
      verdicts: [
        atMost(`status -A with ${large.row[0]}`, full, 5, seconds),
        atMost('status -A, against a tenth of the objects', full / tenth, 10, times),
      ],
    };
  },
};
