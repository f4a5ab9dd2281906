/** What `deploy` asks of Helm. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CHART, REGISTRY_ANNOTATION } from '../chart.ts';
import { complaintOf, run, scratch, USERS_FOLDER } from '../run.ts';
import type { Target } from './target.ts';
import type { Values } from './values.ts';

/** Such variables would lead Helm to another cluster than the one that `deploy` has named, or as another user. */
const NO_OVERRIDES = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => name.startsWith('HELM_KUBE'))
    .map((name) => [name, '']),
);

async function helm({ namespace, context, kubeconfig }: Target, ...args: string[]): Promise<string> {
  const place = [
    `--namespace=${namespace}`,
    `--kube-context=${context ?? ''}`,
    `--kubeconfig=${kubeconfig ?? ''}`,
  ];
  try {
    return await run('helm', [...args, ...place], { cwd: USERS_FOLDER, env: NO_OVERRIDES });
  } catch (cause) {
    throw new Error(`Helm says: ${complaintOf(cause).replace(/^Error: /, '')}`, { cause });
  }
}

export interface Earlier {
  values: Values;
  /** Where its images were pushed, if its chart came from `deploy` or `release`. */
  registry?: string;
  /** Whether there is a working revision to go back to. */
  hasWorked: boolean;
}

export async function readEarlier(target: Target): Promise<Earlier> {
  const ask = async <T>(...args: string[]): Promise<T> =>
    JSON.parse(await helm(target, ...args, '--output=json')) as T;
  const releases = await ask<{ name: string }[]>('list');
  if (!releases.some(({ name }) => name === target.release)) return { values: {}, hasWorked: false };

  const history = await ask<{ status: string }[]>('history', target.release);
  const last = history.at(-1)?.status ?? '';
  const hasWorked = history.some(({ status }) => status === 'deployed');
  // Helm would refuse too, but only after the build, and with no word on what to do.
  if (last.startsWith('pending') || last === 'uninstalling') {
    const way = ['helm', hasWorked ? 'rollback' : 'uninstall', target.release, '-n', target.namespace];
    throw new Error(
      `Helm's release is ${last}. Unless another run is still at work, one was killed. ` +
        `Then run this in the same context, and deploy again: release/with-tools ${way.join(' ')}`,
    );
  }
  const { annotations } = await ask<{ annotations?: Record<string, string> }>(
    'get',
    'metadata',
    target.release,
  );
  return {
    values: (await ask<Values | null>('get', 'values', target.release)) ?? {},
    registry: annotations?.[REGISTRY_ANNOTATION],
    hasWorked,
  };
}

/** Helm prints what it has made of its flags only with a chart that renders, so it gets an empty one. */
export async function mergeValues(target: Target, earlier: Values, flags: string[]): Promise<Values> {
  await using chart = await scratch();
  const file = join(chart.path, 'earlier.json');
  await writeFile(file, JSON.stringify(earlier));
  await writeFile(join(chart.path, 'Chart.yaml'), '{ apiVersion: v2, name: empty, version: 0.0.0 }');
  const dryRun = ['install', 'empty', chart.path, '--dry-run=client', '--output=json'];
  const printed = await helm(target, ...dryRun, `--values=${file}`, ...flags);
  return (JSON.parse(printed) as { config?: Values }).config ?? {};
}

/** From the clone's chart, since a mistake in the values should not cost a whole build. */
export const render = (target: Target, valuesFile: string): Promise<string> =>
  helm(target, 'template', target.release, CHART, `--values=${valuesFile}`, '--dry-run=server');

export interface Upgrade {
  chart: string;
  valuesFile: string;
  timeout: string;
  rollBack: boolean;
}

/** Returns when the new replicas are ready. */
export async function upgrade(
  target: Target,
  { chart, valuesFile, timeout, rollBack }: Upgrade,
): Promise<void> {
  await helm(
    target,
    ...['upgrade', '--install', target.release, chart, '--reset-values', `--values=${valuesFile}`],
    // Otherwise a `kubectl scale`, or a platform that edits webhooks, would make every later run fail.
    ...['--server-side=true', '--force-conflicts'],
    ...['--wait', `--timeout=${timeout}`, `--rollback-on-failure=${String(rollBack)}`],
  );
}
