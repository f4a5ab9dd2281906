/** `npm run bench`: measures lease-handoff against the alternatives, and writes docs/performance.md. */
import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { api, cluster, path, PRODUCT, startLab, until, useTemporaryLab, whyNoLab } from '../../lab/index.ts';
import { noteConditions } from './conditions.ts';
import { keepToFirstNode, NODES, ON_FIRST_NODE } from './nodes.ts';
import type { Part } from './part.ts';
import { admission } from './parts/admission.ts';
import { burst } from './parts/burst.ts';
import { commands } from './parts/commands.ts';
import { controller } from './parts/controller.ts';
import { exitParts, otherHandoverParts } from './parts/handovers.ts';
import { large } from './parts/large.ts';
import { lostNodeParts } from './parts/lost-node.ts';
import { manyLocks } from './parts/many-locks.ts';
import { outageParts } from './parts/outage.ts';
import { imageVolume, pod } from './parts/pod.ts';
import { throttled } from './parts/throttled.ts';
import { waitMany } from './parts/wait-many.ts';
import { writes, writesWithoutFence } from './parts/writes.ts';
import { checkPublishable, DOCS, publish } from './report/publish.ts';
import { isMissed, type Verdict } from './report/report.ts';
import { showReport, showVerdict } from './report/terminal.ts';

/** A stage is parts that run at once. These stages run one after another, while a lost node's control waits. */
const BESIDE_LOST_NODE = [exitParts, otherHandoverParts];
/** These have the machine to themselves. Many objects come last, because the cluster is slow for a while after them. */
const ALONE = [
  outageParts,
  ...[waitMany, burst, throttled, pod, imageVolume, admission, writes, writesWithoutFence].map((part) => [
    part,
  ]),
  ...[manyLocks, controller, commands, large].map((part) => [part]),
];
/** In the order of the page. */
const PARTS = [...new Set([lostNodeParts, outageParts, ...BESIDE_LOST_NODE, ...ALONE].flat())];
const NAMES = PARTS.map(({ name }) => name);

const options = new Command('npm run bench --')
  .description('Measure lease-handoff against the alternatives, on a temporary cluster.')
  .addOption(new Option('--part <names...>', 'run only these; the others keep their figures').choices(NAMES))
  .option('--check', 'exit with 1 if a target is missed')
  .option('--quick', 'tiny counts, to try the benchmark itself; writes nothing unless --out is given')
  .option('--out <folder>', 'write there instead of docs/', (folder) =>
    resolve(process.env.INIT_CWD ?? '', folder),
  )
  .parse()
  .opts<{ part?: string[]; check?: boolean; quick?: boolean; out?: string }>();
const folder = options.out ?? (options.quick ? undefined : DOCS);

const missed: Verdict[] = [];
const failed: string[] = [];
let saving = Promise.resolve();

function log(message: string): void {
  const clock = new Date(performance.now()).toISOString().slice(14, 19);
  console.log(`${clock} ${message}`);
}

/** Never rejects, and saves at once, so that a failure or Ctrl-C costs no other part its figures. */
async function run({ name, run }: Part): Promise<void> {
  try {
    log(`${name}: started`);
    const conditions = await noteConditions();
    const report = await run({
      quick: options.quick ?? false,
      isLast: !labStays && name === chosen.at(-1)?.name,
      log: (message) => log(`${name}: ${message}`),
    });
    console.log(showReport(name, report));
    missed.push(
      ...report.verdicts.filter(isMissed).map((each) => ({ ...each, what: `${name}: ${each.what}` })),
    );
    const results = { [name]: { ...report, conditions: conditions() } };
    if (folder) await (saving = saving.catch(() => {}).then(() => publish(folder, results, NAMES)));
  } catch (error) {
    failed.push(name);
    console.error(`${name} failed:`, error);
  }
}

async function awaitCalm(): Promise<void> {
  const others = `${path('pods')}?fieldSelector=metadata.namespace!%3D${PRODUCT}`;
  const stopping = async (): Promise<boolean> =>
    (await api.list(others)).some((pod) => pod.metadata.deletionTimestamp);
  await until("the last part's pods to be gone", async () => !(await stopping()), {
    every: 500,
    timeout: 30_000,
  }).catch((error: Error) => log(error.message));
}

const obstacle = whyNoLab();
if (obstacle) {
  console.error(`Cannot run the benchmark: ${obstacle}.`);
  process.exit(1);
}
const chosen = PARTS.filter(({ name, slow }) => options.part?.includes(name) ?? !slow);
const isChosen = (part: Part): boolean => chosen.includes(part);
if (folder) checkPublishable();
const labStays = Boolean(process.env.LAB) && (await cluster.isUp());
if (!labStays && [...lostNodeParts, ...outageParts].some(isChosen)) process.env.NODES ??= `${NODES}`;
await useTemporaryLab();
await startLab({ values: { nodeSelector: ON_FIRST_NODE }, progress: log });
const freeNodes = await keepToFirstNode();

async function runStages(stages: Part[][], before?: () => Promise<void>): Promise<void> {
  for (const parts of stages.map((stage) => stage.filter(isChosen)).filter(({ length }) => length > 0)) {
    await before?.();
    await Promise.all(parts.map(run));
  }
}
await Promise.all([runStages([lostNodeParts]), runStages(BESIDE_LOST_NODE)]);
await runStages(ALONE, awaitCalm);
await freeNodes();

log(`Finished. Targets missed: ${missed.length}. Parts that failed: ${failed.join(', ') || 'none'}.`);
for (const verdict of missed) console.log(showVerdict(verdict));
if (folder) console.log(`The figures are in ${folder}.`);
process.exit(failed.length > 0 || (options.check && missed.length > 0) ? 1 : 0);
