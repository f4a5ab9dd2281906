/** `npm run differential`: runs drawn set-ups with and without our label, and fails if ours goes worse. */
import { randomBytes } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { buildRelease, hasCommit, nodeNames, product } from '../../lab/index.ts';
import { prepareLab } from '../chaos/arena.ts';
import { wholeNumber } from '../chaos/options.ts';
import { machine } from '../chaos/table.ts';
import { play, type Result } from './batch.ts';
import { reinstall } from './operator.ts';
import { describe, summary } from './report.ts';
import {
  actionOf,
  ACTIONS,
  draw,
  drawBatches,
  ENDINGS,
  losesNode,
  type Action,
  type SetUp,
} from './set-up.ts';

/** Set-ups that are over soon, and that between them go every way in which a lock is freed. */
const SHORT = [3826, 4392, 2778, 131, 385, 2280].map((number) => `short/nothing/${number}`);

function setUpSeeds(seed: string, earlier: string[] = []): string[] {
  if (!actionOf(seed))
    throw new InvalidArgumentError('It must be as a failure prints it: TEXT/ACTION/NUMBER.');
  return [...earlier, seed];
}

const DRAWING = ['count', 'seed', 'batch', 'operator', 'ending'];
const command = new Command('npm run differential --')
  .option('--count <n>', 'how many set-ups', wholeNumber, 300)
  .option('--seed <text>', 'draws them (default: random)')
  .option('--batch <n>', 'how many run at once', wholeNumber, 25)
  .addOption(new Option('--operator <action...>', 'draw only from these').choices(ACTIONS))
  .addOption(new Option('--ending <ending...>', 'draw only these').choices(ENDINGS))
  .addOption(
    new Option('--only <seed...>', 'run just these set-ups').argParser(setUpSeeds).conflicts(DRAWING),
  )
  .option('--release <commit>', "test that commit's chart and images")
  .addOption(
    new Option('--short', 'the round for CI, on the install as it is').conflicts([...DRAWING, 'only']),
  )
  .parse();
const flags = command.opts();
if (flags.release && !(await hasCommit(flags.release)))
  command.error(`This clone lacks commit ${flags.release}.`);

const isPossible = (action: Action): boolean => !losesNode(action) || nodeNames().length > 2;

function chooseBatches(): SetUp[][] {
  const seeds: string[] | undefined = flags.short ? SHORT : flags.only;
  if (seeds) return [...Map.groupBy(seeds.map(draw), ({ action }) => action).values()];
  const seed = flags.seed ?? randomBytes(4).toString('hex');
  console.log(`Seed ${seed}`);
  const actions = flags.operator ?? ACTIONS.filter(isPossible);
  if (!flags.operator && actions.length < ACTIONS.length)
    console.log('No node is lost, since that needs NODES=3.');
  try {
    return drawBatches(seed, flags.count, flags.batch, actions, flags.ending);
  } catch (error) {
    return command.error(`${(error as Error).message}. Choose the actions with --operator.`);
  }
}

await prepareLab();
const batches = chooseBatches();
if (!batches.flat().every(({ action }) => isPossible(action))) command.error('To lose a node, set NODES=3.');
const release = flags.release ? await buildRelease(flags.release) : undefined;
if (release) await reinstall(release);
else if (!flags.short) await product.install();

const results: Result[] = [];
const started = performance.now();
const elapsed = (): string => `${Math.round((performance.now() - started) / 1000)} s`;

function report(result: Result): void {
  results.push(result);
  if (flags.only || result.failures.length > 0) console.log(describe(result));
}

try {
  for (const [index, batch] of batches.entries()) {
    console.log(
      `${elapsed()}: batch ${index + 1} of ${batches.length}, ${batch.length} set-ups, ${batch[0]?.action}`,
    );
    await play(batch, report, release);
  }
} finally {
  console.log(`${summary(results)}\n${elapsed()}, ${machine()}.`);
  const failed = results.filter(({ failures }) => failures.length > 0).map(({ setUp }) => setUp.seed);
  if (failed.length > 0) {
    const again = [...(release ? ['--release', flags.release] : []), '--only', ...failed];
    console.log(`To repeat: npm run differential -- ${again.join(' ')}`);
    process.exitCode = 1;
  }
}
// Otherwise the next tests on this lab would run against the release.
if (release) await reinstall();
