/** `npm run chaos`: ends leaders in every way while things break around them, and checks the promises. */
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { apiServers, nodeNames } from '../../lab/index.ts';
import { prepareLab } from './arena.ts';
import { check } from './check/index.ts';
import { ENDINGS, type EndingName } from './endings.ts';
import { applies, FAULTS, type FaultName } from './faults.ts';
import { wholeNumber } from './options.ts';
import { measureRestartWindow } from './restart-window.ts';
import { play, type Round } from './round.ts';
import { summary } from './summary.ts';
import { machine } from './table.ts';
import { KIND_COUNT } from './workloads.ts';

const flags = new Command('npm run chaos --')
  .option('--seed <text>', 'picks the endings and faults (default: random, or fixed with --short)')
  .option('--handovers <n>', 'stop after this many', wholeNumber, 1000)
  .option('--minutes <n>', 'or after this long', wholeNumber, 30)
  .option('--elections <n>', 'how many run side by side', wholeNumber, KIND_COUNT)
  .addOption(new Option('--fault <name...>', 'inflict only these').choices(Object.keys(FAULTS)))
  .addOption(
    new Option('--short', 'the round for CI').conflicts(['handovers', 'minutes', 'elections', 'fault']),
  )
  .addOption(
    new Option(
      '--restart-window <restarts>',
      "instead, try a fenced pod's writes while the API server restarts",
    )
      .argParser(wholeNumber)
      .conflicts(['short', 'seed', 'handovers', 'minutes', 'elections', 'fault']),
  )
  .parse()
  .opts();

const FULL: Round = {
  seed: flags.seed ?? randomBytes(4).toString('hex'),
  elections: flags.elections,
  handovers: flags.handovers,
  seconds: flags.minutes * 60,
  endings: Object.keys(ENDINGS) as EndingName[],
  faults: (flags.fault ?? Object.keys(FAULTS)) as FaultName[],
  calm: [8000, 16_000],
  faultLasts: [2000, 8000],
};

/** It leaves out whatever takes a lease's duration or more to get over. */
const SHORT: Round = {
  seed: flags.seed ?? 'short',
  elections: 7,
  handovers: Infinity,
  seconds: 24,
  endings: [
    ...['delete', 'evict', 'crash', 'SIGKILL', 'liveness kill'],
    ...['delete, shim killed at its mark', 'delete, shim killed at the fence'],
    ...['delete, shim killed at the offer', 'delete, candidate frozen at the request'],
  ] as EndingName[],
  faults: ['one replica killed', 'both replicas paused', 'watches cut', 'one replica paused'],
  calm: [1500, 3000],
  faultLasts: [2000, 3000],
};

async function keepsPromises(round: Round): Promise<boolean> {
  console.log(`Seed ${round.seed}, NODES=${nodeNames().length} APISERVERS=${apiServers().length}`);
  const started = Date.now();
  const facts = await play(round);
  const findings = check(facts);
  const folder = join(tmpdir(), 'lease-handoff-evidence');
  const file = join(folder, `chaos-${started}.json`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, JSON.stringify(facts));
  console.log(summary(facts, findings));
  console.log(`Seed ${round.seed}, ${Math.round((Date.now() - started) / 1000)} s, ${machine()}.`);
  console.log(`The record is in ${file}`);
  return findings.every(({ verdict }) => verdict !== 'violation');
}

await prepareLab();
const impossible = flags.fault?.find((name: FaultName) => !applies(name));
if (impossible) {
  console.error(
    `The lab has too few nodes or API servers for "${impossible}". Set NODES=3 and APISERVERS=2.`,
  );
  process.exit(2);
}
const passed = flags.restartWindow
  ? await measureRestartWindow(flags.restartWindow)
  : await keepsPromises(flags.short ? SHORT : FULL);
if (!passed) process.exitCode = 1;
