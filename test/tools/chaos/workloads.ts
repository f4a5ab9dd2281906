/** The elections that run side by side. */
import type { ElectorOptions, Json } from '../../lab/index.ts';
import { companion, type Companion } from './sidecars.ts';

export interface Workload extends ElectorOptions {
  name: string;
  locks: string[];
  /** Whether its container has a liveness probe. */
  probed?: boolean;
  /** In seconds. */
  wait?: number;
  sidecar?: Companion;
}

function addProbe(pod: Json): void {
  const probe = {
    httpGet: { path: '/healthz', port: 8080 },
    periodSeconds: 2,
    timeoutSeconds: 10,
    failureThreshold: 1,
  };
  pod.spec.containers[0].livenessProbe = { ...probe, initialDelaySeconds: 2 };
}

function addNodeName(pod: Json): void {
  pod.spec.containers[0].env.push({
    name: 'NODE_NAME',
    valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } },
  });
}

/** In seconds. */
export const waitOf = ({ mode, wait }: Pick<Workload, 'mode' | 'wait'>): number =>
  wait ?? (mode === 'enabled' ? 90 : 0);

type Kind = Partial<Workload> & { name: string; lockCount?: number };

/** The same holder string comes back after a restart, and in the pod's replacement. */
const RECURRING = { kind: 'StatefulSet', flags: { identity: '{pod}' } } as const;
const PROBED = { probed: true, patch: addProbe };
/** It competes while it drains, also after a loss, and takes any lock that it can. */
const GREEDY = { drain: 4, flags: { 'standby-drains': true, 'exit-on-loss': false } };
const holder = (identity: string) => ({ flags: { identity }, patch: addNodeName });

/** Long enough for a replacement pod to start on a busy machine. */
const WAIT = 10;
const WORKS_ON = 6;

/** Over half of the locks have `wait`. The short round and the soak take the first few. */
const KINDS: Kind[] = [
  { name: 'plain', mode: 'pre-stop' },
  { name: 'after-exit', mode: 'after-exit' },
  { name: 'waits', mode: 'pre-stop', wait: WAIT, ...holder('{uuid}') },
  { name: 'three-locks', mode: 'pre-stop', lockCount: 3, ...holder('$(NODE_NAME)_{uuid}') },
  { name: 'waits-exit', mode: 'after-exit', wait: WAIT, lockCount: 2, drain: 1, ...PROBED },
  { name: 'stateful', mode: 'pre-stop', ...RECURRING },
  { name: 'greedy-waits', mode: 'pre-stop', wait: WAIT, ...GREEDY },
  { name: 'greedy', mode: 'pre-stop', ...GREEDY, flags: { ...GREEDY.flags, identity: 'agent-leader-{pod}' } },
  { name: 'three-wait', mode: 'pre-stop', wait: WAIT, lockCount: 3, ...holder('$(NODE_NAME)-{random}') },
  { name: 'long-drain', mode: 'pre-stop', drain: 12, timings: [30, 20, 2], ...PROBED },
  { name: 'stateful-exit', mode: 'after-exit', wait: WAIT, ...RECURRING },
  { name: 'surge', mode: 'pre-stop', wait: WAIT, replicas: 1, ...PROBED },
  {
    name: 'surge-exit',
    mode: 'after-exit',
    wait: WAIT,
    replicas: 1,
    ...holder('{millis}-4821-disk-example-test'),
  },
  // Its standby tries so seldom that the wait often runs out.
  { name: 'short-wait', mode: 'pre-stop', wait: 2, timings: [15, 10, 3] },
  { name: 'enabled', mode: 'enabled', replicas: 1 },
  { name: 'proxied', mode: 'enabled', replicas: 1, sidecar: 'proxy' },
  // A retry period, the renew deadline and WORKS_ON are together less than the lease, as such a pod needs.
  { name: 'worker', mode: 'enabled', wait: WAIT, sidecar: 'worker', timings: [15, 7, 1] },
];

export const KIND_COUNT = KINDS.length;

function workload({ lockCount = 1, ...kind }: Kind, suffix: string, writeEvery = '500ms'): Workload {
  const { wait, sidecar } = kind;
  const name = `${kind.name}-${suffix}`;
  const locks = Array.from({ length: lockCount }, (_, lock) => `${name}.${lock}`);
  const flags = { 'write-every': writeEvery, ...kind.flags };
  const annotations = wait ? { wait: `${wait}s` } : undefined;
  const patch: Workload['patch'] = (pod, owner) => {
    kind.patch?.(pod, owner);
    const { containers } = pod.spec;
    if (sidecar) containers.push(companion(sidecar, containers[0], locks[0]!, WORKS_ON));
  };
  return { drain: 2, timings: [15, 10, 1], ...kind, name, locks, flags, annotations, patch };
}

/** Each kind in turn. A leader tries four writes or more while it drains, unless `writeEvery` is made longer. */
export function workloads(count: number, writeEvery?: string): Workload[] {
  return Array.from({ length: count }, (_, index) =>
    workload(
      KINDS[index % KINDS.length]!,
      String.fromCharCode(97 + Math.floor(index / KINDS.length)),
      writeEvery,
    ),
  );
}

/** Single replicas for a node that is about to be lost. The greedy one leads again as soon as the node is back. */
export const castaways = (suffix: string): Workload[] => [
  workload({ name: 'stranded', mode: 'enabled', replicas: 1 }, suffix),
  workload({ name: 'stranded-greedy', mode: 'enabled', replicas: 1, ...GREEDY }, suffix),
];
