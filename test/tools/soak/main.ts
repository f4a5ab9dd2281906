/** `npm run soak`: steady, light churn and no faults, to see that nothing grows. */
import { loadavg } from 'node:os';
import { Command } from 'commander';
import { Arena, prepareLab } from '../chaos/arena.ts';
import { handoversOf } from '../chaos/check/handovers.ts';
import { check } from '../chaos/check/index.ts';
import { pause } from '../chaos/churn.ts';
import { wholeNumber } from '../chaos/options.ts';
import { Random } from '../chaos/random.ts';
import { machine, table } from '../chaos/table.ts';
import { workloads } from '../chaos/workloads.ts';
import { marksOf, type Sample } from './marks.ts';
import { takeSample } from './sample.ts';

const SAMPLE_MS = 10_000;
const WORKLOADS = workloads(4, '1500ms').map((each) => ({ ...each, timings: [60, 40, 2] as const }));

const { minutes, seed } = new Command('npm run soak --')
  .option('--minutes <n>', 'how long the churn lasts', wholeNumber, 30)
  .option('--seed <text>', 'picks the endings', 'soak')
  .parse()
  .opts<{ minutes: number; seed: string }>();

async function observe(namespace: string, signal: AbortSignal): Promise<Sample[]> {
  const samples: Sample[] = [];
  while (await pause(SAMPLE_MS, signal)) {
    // A replica that is restarting has no metrics. The next sample shows the restart.
    const sample = await takeSample(namespace).catch((error: Error) => console.warn(error.message));
    if (!sample || samples.push(sample) % 6 !== 1) continue;
    const replicas = sample.replicas.map(
      (each) =>
        `${each.residentMiB.toFixed(0)} MiB (old heap ${each.oldSpaceMiB.toFixed(1)}), ${each.descriptors} open`,
    );
    console.log([...replicas, `${sample.entries} fenced`, `load ${loadavg()[0]?.toFixed(1)}`].join('; '));
  }
  if (samples.length < (minutes * 60_000) / SAMPLE_MS / 2) throw new Error('Most samples are missing');
  return samples;
}

await prepareLab();
await using arena = new Arena(WORKLOADS);
await arena.open();
const signal = AbortSignal.timeout(minutes * 60_000);
const [samples] = await Promise.all([
  observe(arena.namespace, signal),
  arena.churn({
    endings: ['delete', 'evict', 'crash'],
    rest: [10_000, 20_000],
    random: new Random(seed),
    signal,
  }),
]);
await arena.settle();

const { facts } = arena.recorder;
const violations = check(facts).filter(({ verdict }) => verdict === 'violation');
const marks = [
  ...marksOf(samples, WORKLOADS.flatMap(({ locks }) => locks).length),
  { what: 'Violations, leaked objects included', value: violations.length, limit: 0 },
];
const rows = marks.map(({ what, value, limit }) => [
  what,
  +value.toFixed(1),
  limit,
  value <= limit ? 'ok' : 'FAILED',
]);
console.log(
  `\n${minutes} minutes, ${facts.endings.length} endings, ${handoversOf(facts).length} handovers, ${machine()}.`,
);
console.log(table(['', 'Measured', 'At most', ''], rows));
for (const { kind, detail } of violations) console.log(`${kind}: ${detail}`);
if (rows.some((row) => row.includes('FAILED'))) process.exitCode = 1;
