/**
 * `npm test`: runs every suite but the slow ones, or those that are named.
 *
 *   test/run.ts [SUITE | FILE]... [--name PATTERN] [--no-install]
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { globSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { cluster, whyNoLab } from './lab/cluster.ts';
import { electorLayer } from './lab/images.ts';
import { runtimeLayers } from './lab/product-image.ts';
import { ROOT } from './lab/settings.ts';
import { startLab, useTemporaryLab } from './lab/start.ts';
import { suiteValues } from './lab/values.ts';

interface Suite {
  name: string;
  /** A program to run. Without one, the suite is the node:test files in test/<name>. */
  command?: [string, ...string[]];
  /** How many of those files run at once. */
  concurrency?: number;
  /** Added to its environment. */
  env?: Record<string, string>;
  /** It needs the lab, installed with the values files of this suite. */
  values?: string;
  /** Settings of the lab that it needs. Such a suite runs by itself, since one run has one lab. */
  lab?: Record<string, string>;
  onlyIfNamed?: boolean;
}

/** Each test file is a process, which would otherwise strip the types of the same modules again. */
const COMPILE_CACHE = { NODE_COMPILE_CACHE: join(ROOT, 'node_modules/.cache/node') };

const SUITES: Suite[] = [
  // One more than there are cores, since some files mostly wait for a timer.
  { name: 'unit', concurrency: availableParallelism() + 1, env: COMPILE_CACHE },
  { name: 'tooling', concurrency: 2, env: COMPILE_CACHE },
  { name: 'shim', command: ['go', '-C', 'shim', 'test', '-trimpath', './...'] },
  { name: 'model', command: ['test/model/check'] },
  // More would starve two cores, and the shim would miss its deadline.
  { name: 'cluster', concurrency: 3, values: 'cluster' },
  { name: 'disruptive', concurrency: 1, values: 'cluster' },
  { name: 'install', concurrency: 1, values: 'cluster', onlyIfNamed: true },
  { name: 'electors', concurrency: 1, values: 'electors', onlyIfNamed: true },
  { name: 'upgrade', concurrency: 1, values: 'upgrade', onlyIfNamed: true },
  { name: 'nodes', concurrency: 1, values: 'nodes', lab: { NODES: '3', APISERVERS: '2' }, onlyIfNamed: true },
  { name: 'field', concurrency: 1, values: 'field', lab: { AUDIT: '1', NODES: '3' }, onlyIfNamed: true },
  { name: 'monitoring', concurrency: 1, values: 'monitoring', onlyIfNamed: true },
  { name: 'release', concurrency: 1, values: 'release', onlyIfNamed: true },
  {
    name: 'differential',
    command: [process.execPath, 'test/tools/differential/main.ts', '--short'],
    values: 'cluster',
  },
  { name: 'chaos', command: [process.execPath, 'test/tools/chaos/main.ts', '--short'], values: 'cluster' },
];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { name: { type: 'string' }, 'no-install': { type: 'boolean' } },
});

const filesOf = ({ name }: Suite): string[] => globSync(`test/${name}/**/*.test.ts`, { cwd: ROOT }).sort();
const named = positionals.map((word) =>
  word.includes('/') ? relative(ROOT, resolve(word)) : `test/${word}`,
);
const within = (path: string, parent: string): boolean => `${path}/`.startsWith(`${parent}/`);

function isChosen(suite: Suite, path = `test/${suite.name}`): boolean {
  return named.length === 0 ? !suite.onlyIfNamed : named.some((parent) => within(path, parent));
}

function commandOf(suite: Suite): string[] {
  if (suite.command) return suite.command;
  const files = filesOf(suite).filter((file) => isChosen(suite, file));
  // Without files, Node would look for tests in the whole repository.
  if (files.length === 0) throw new Error(`test/${suite.name} has no test files`);
  const options = ['--test', '--test-reporter=spec', `--test-concurrency=${suite.concurrency}`];
  return [
    process.execPath,
    ...options,
    ...(flags.name ? [`--test-name-pattern=${flags.name}`] : []),
    ...files,
  ];
}

async function passes([program = '', ...args]: string[], env: Suite['env']): Promise<boolean> {
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, ...env }, stdio: 'inherit' });
  const stop = (): boolean => child.kill();
  process.prependListener('exit', stop);
  const [code] = await once(child, 'exit');
  process.off('exit', stop);
  return code === 0;
}

let installed: string | undefined;

async function prepareLab(suite: string): Promise<void> {
  if (installed === suite) return;
  await startLab({ values: flags['no-install'] ? false : suiteValues(suite), progress: console.log });
  installed = suite;
}

async function run(suite: Suite): Promise<boolean> {
  console.log(`\n=== ${suite.name}`);
  try {
    const command = commandOf(suite);
    if (suite.values) await prepareLab(suite.values);
    return await passes(command, suite.env);
  } catch (error) {
    console.error(error);
    return false;
  }
}

const known = SUITES.flatMap((suite) => [`test/${suite.name}`, ...filesOf(suite)]);
const unknown = positionals.find((_, index) => !known.some((path) => within(path, named[index] ?? '')));
if (unknown) {
  console.error(
    `${unknown} is neither a test file nor a suite (${SUITES.map(({ name }) => name).join(', ')}).`,
  );
  process.exit(2);
}

const plan = SUITES.filter(
  (suite) => isChosen(suite) || filesOf(suite).some((file) => isChosen(suite, file)),
);
const particular = plan.find((suite) => suite.lab);
if (particular && plan.some((suite) => suite.values && suite !== particular)) {
  console.error(`The suite ${particular.name} needs a lab of its own, so run it by itself.`);
  process.exit(2);
}
for (const [name, value] of Object.entries(particular?.lab ?? {})) process.env[name] ??= value;
const obstacle = whyNoLab();
if (!obstacle && plan.some((suite) => suite.values)) {
  await useTemporaryLab();
  // Downloads and the slowest build go on beside the first suites. A failure shows when the lab is started.
  void Promise.allSettled([cluster.install(), electorLayer(), runtimeLayers()]);
}

const summary: string[] = [];
for (const suite of plan) {
  if (suite.values && obstacle) {
    summary.push(`SKIPPED ${suite.name}: ${obstacle}`);
    if (process.env.CI) process.exitCode = 1;
    continue;
  }
  const start = performance.now();
  const passed = await run(suite);
  summary.push(
    `${passed ? 'passed ' : 'FAILED '} ${suite.name} (${Math.round((performance.now() - start) / 1000)} s)`,
  );
  if (!passed) process.exitCode = 1;
}
console.log(`\n${summary.join('\n')}`);
