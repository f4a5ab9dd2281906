/** test/lab/cluster, from TypeScript. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exec, type ExecOptions } from './exec.ts';
import { labPath, type Json } from './settings.ts';

export type Part = 'apiserver' | 'kubelet' | 'controller-manager' | 'scheduler' | 'proxy';
export type Signal = 'STOP' | 'CONT' | 'KILL' | 'TERM';

export const CLUSTER_SCRIPT = join(import.meta.dirname, 'cluster');
export const NODE_NAME = 'node-1';
export const NODE_IP = '10.200.0.1';

const verb = (args: string[], options?: ExecOptions): Promise<string> => exec(CLUSTER_SCRIPT, args, options);

export const cluster = {
  install: () => verb(['install']),
  up: ({ audit = false } = {}) => verb(['up'], { env: audit ? { AUDIT: '1' } : {} }),
  down: () => verb(['down']),
  isUp: () =>
    verb(['status']).then(
      () => true,
      () => false,
    ),
  /** Runs a command on the cluster's network, with KUBECONFIG set. */
  run: (command: string[], options?: ExecOptions) => verb(['run', ...command], options),
  stop: (part: Part) => verb(['stop', part]),
  start: (part: Part) => verb(['start', part]),
  restart: (part: Part) => verb(['restart', part]),
  signal: (part: Part, signal: Signal) => verb(['signal', signal, part]),
};

export const kubectl = (args: string[], options?: ExecOptions): Promise<string> =>
  cluster.run(['kubectl', ...args], options);

export const helm = (args: string[], options?: ExecOptions): Promise<string> =>
  cluster.run(['helm', ...args], options);

/** Signals a container's first process or, with `program` (such as `shim`), its processes of that name. */
export async function signalContainer(
  pod: Json,
  signal: Signal,
  { container = pod.spec.containers[0].name, program }: { container?: string; program?: string } = {},
): Promise<void> {
  const statuses = [...(pod.status.containerStatuses ?? []), ...(pod.status.initContainerStatuses ?? [])];
  const id = statuses.find((status) => status.name === container)?.containerID;
  if (!id) throw new Error(`The status of ${pod.metadata.name} shows no started container ${container}`);
  await verb(['signal', signal, id, ...(program ? [program] : [])]);
}

/** Every write that the API server has answered, if the cluster was started with `audit`. */
export function auditLog(): Json[] {
  const lines = readFileSync(labPath('log/audit.log'), 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

/** One line that says what the lab needs and this machine lacks, or nothing if it can run. */
export function whyNoLab(): string | undefined {
  if (process.platform !== 'linux') return 'the lab needs Linux';
  if (process.getuid?.() !== 0) return 'the lab needs root, to set up its namespaces';
  if (!existsSync('/etc/debian_version')) return 'the lab needs Debian or Ubuntu, for containerd';
  return undefined;
}
