/** `npm run demo`: restarts a labelled and an unlabelled Deployment of one replica, and shows what follows. */
import { accessSync, constants, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Command } from 'commander';
import { Handover } from '../../lab/handover.ts';
import {
  CLIENT_GO_TIMINGS,
  kubectl,
  openScene,
  sleep,
  startLab,
  until,
  useTemporaryLab,
  whyNoLab,
  type ElectorOptions,
} from '../../lab/index.ts';
import { drawAsSvg } from './picture.ts';
import { Progress } from './progress.ts';
import { drawInTerminal } from './terminal.ts';
import { AXIS_START, OFFERED, tell, type Story } from './timeline.ts';

const INTRODUCTION = `
Two Deployments of one replica run the same stock client-go elector, with a 15 s lease.
A leader writes every 100 ms, and works on for 3 s after SIGTERM.
They differ in one label: lease-handoff.io/election: enabled.
`;
const MISSED = `The lock was not offered, so the old leader did not wait for its successor.
That is the safe way out on any fault, such as a machine that is short of CPU.
`;
const APP = { replicas: 1, timings: CLIENT_GO_TIMINGS, drain: 3, flags: { 'write-every': '100ms' } };
const MARGIN_MS = -AXIS_START * 1000;

async function play(progress: Progress): Promise<Story[]> {
  await startLab({ progress: (step) => progress.step(step) });

  progress.step('Starting both Deployments, and waiting for their leaders');
  const { deploy, history, namespace } = await openScene('demo');
  const elect = async (title: string, name: string, ours?: ElectorOptions) => {
    const elector = await deploy({ ...APP, ...ours, name, locks: [name] });
    return { title, lock: name, leader: (await elector.settled()).leader };
  };
  const elections = await Promise.all([
    elect('With the label "enabled"', 'labelled', { mode: 'enabled' }),
    elect('Without it', 'plain'),
  ]);
  await sleep(MARGIN_MS);

  progress.step('Running `kubectl rollout restart` on both, and waiting for the first new leader');
  const runs = elections.map(({ title, leader, lock }) => ({
    title,
    handover: new Handover(history, leader, lock),
  }));
  await kubectl(['rollout', 'restart', 'deployment', '--namespace', namespace]);
  await until('a new leader', () => runs.some(({ handover }) => handover.succession()));

  progress.step('Waiting for the other, whose lock has to expire');
  await Promise.all(runs.map(({ handover }) => handover.finished()));
  await sleep(MARGIN_MS);
  progress.end();
  history.stop();
  return runs.map(({ title, handover }) => tell(title, history, handover));
}

async function main(progress: Progress, svg?: string): Promise<boolean> {
  const obstacle = whyNoLab();
  if (obstacle) throw new Error(obstacle);
  if (svg) accessSync(dirname(svg), constants.W_OK);

  // Always a lab of its own: one that is running has its owner's install.
  delete process.env.LAB;
  process.on('exit', () => progress.end('failed'));
  await useTemporaryLab();
  process.on('exit', () => console.log('The cluster has been removed.'));

  console.log(INTRODUCTION);
  const stories = await play(progress);
  console.log(`\n${drawInTerminal(stories, process.stdout.columns || 100)}\n`);
  if (!stories.some(({ moments }) => moments.some(({ what }) => what === OFFERED))) console.log(MISSED);
  if (svg) {
    writeFileSync(svg, drawAsSvg(stories));
    console.log(`Wrote ${svg}.`);
  }
  return stories.every(({ overlaps }) => overlaps === 0);
}

const { svg } = new Command('npm run demo --')
  .description('Show a rollout with and without lease-handoff, on a temporary cluster.')
  .option('--svg <file>', 'also draw the timeline there', (file) => resolve(process.env.INIT_CWD ?? '', file))
  .parse()
  .opts<{ svg?: string }>();

const progress = new Progress();
const safe = await main(progress, svg).catch((error: Error) => {
  progress.end('failed');
  console.error(`Cannot run the demo: ${error.message.trim()}`);
  return false;
});
process.exit(safe ? 0 : 1);
