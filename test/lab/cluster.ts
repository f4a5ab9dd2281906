/** test/lab/cluster, from TypeScript. */
import { existsSync, globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exec, type ExecOptions } from './exec.ts';
import { labPath, type ApiServer, type Json } from './settings.ts';

type Numbered = 'apiserver' | 'kubelet' | 'containerd' | 'proxy';
/** `kubelet-2` is that of node-2, and `kubelet` is every kubelet. */
export type Part = Numbered | `${Numbered}-${number}` | 'controller-manager' | 'scheduler';
export type Signal = 'STOP' | 'CONT' | 'KILL' | 'TERM';

export const CLUSTER_SCRIPT = join(import.meta.dirname, 'cluster');
/** The first node. Its address is also that of the API, or of the balancer before several API servers. */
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
  /** By SIGTERM, where `stop` is a SIGKILL. */
  shutDown: (part: Part) => verb(['shut-down', part]),
  signal: (part: Part, signal: Signal) => verb(['signal', signal, part]),
  /** Runs a command with a node's network and files. */
  on: (node: string, command: string[], options?: ExecOptions) => verb(['on', node, ...command], options),
  /** Drops all packets to and from a node other than the first. */
  cut: (node: string) => verb(['cut', node]),
  reconnect: (node: string) => verb(['reconnect', node]),
  /** Drops pods' packets to the server's own address. The ClusterIP still leads to it. */
  block: (server: ApiServer) => verb(['block', server]),
  unblock: (server: ApiServer) => verb(['unblock', server]),
  /**
   * Delays one server's watches on etcd by milliseconds, or holds them until `off`. Its reads and writes go on.
   * The resources are paths in etcd, by default `lease-handoff.io/fences` and `namespaces`.
   */
  lag: (server: ApiServer, delay: number | 'hold' | 'off', resources: string[] = []) =>
    verb(['lag', server, String(delay), ...resources]),
};

function numbers(of: 'nodes' | 'servers'): number[] {
  const [nodes, servers] = readFileSync(labPath('size'), 'utf8').split(' ');
  return Array.from({ length: Number({ nodes, servers }[of]) }, (_, index) => index + 1);
}

/** Those of the running lab. */
export const nodeNames = (): string[] => numbers('nodes').map((number) => `node-${number}`);
export const apiServers = (): ApiServer[] =>
  numbers('servers').map((number) => `apiserver-${number}` as const);

const numberOf = (name: string): number => Number(name.split('-').at(-1));

export const partOf = (node: string, kind: Exclude<Numbered, 'apiserver'>): Part =>
  `${kind}-${numberOf(node)}`;

/** Its own, as in the EndpointSlice of the Service `kubernetes`. The port is 6443. */
export const addressOf = (server: ApiServer): string =>
  apiServers().length === 1 ? NODE_IP : `10.200.0.${100 + numberOf(server)}`;

/** The environment that makes a pod's client, and its shim, talk to this server alone. */
export const pinnedTo = (server: ApiServer): Record<string, string> => ({
  KUBERNETES_SERVICE_HOST: addressOf(server),
  KUBERNETES_SERVICE_PORT: '6443',
});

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

/** Every write that an API server has answered, in that order, if the cluster was started with `audit`. */
export function auditLog(): Json[] {
  const files = [labPath('log/audit.log'), ...globSync(labPath('log/audit-[2-9].log'))];
  const lines = files.flatMap((file) => readFileSync(file, 'utf8').split('\n').slice(0, -1));
  const entries = lines.map((line) => JSON.parse(line));
  return files.length === 1
    ? entries
    : entries.sort((a, b) => a.stageTimestamp.localeCompare(b.stageTimestamp));
}

/** One line that says what the lab needs and this machine lacks, or nothing if it can run. */
export function whyNoLab(): string | undefined {
  if (process.platform !== 'linux') return 'the lab needs Linux';
  if (process.getuid?.() !== 0) return 'the lab needs root, to set up its namespaces';
  if (!existsSync('/etc/debian_version')) return 'the lab needs Debian or Ubuntu, for containerd';
  return undefined;
}
