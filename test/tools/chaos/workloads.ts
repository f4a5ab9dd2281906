/** The elections that run side by side. */
import type { ElectorOptions, Json } from '../../lab/index.ts';

export interface Workload extends ElectorOptions {
  name: string;
  locks: string[];
  /** Whether its container has a liveness probe. */
  probed?: boolean;
  /** In seconds. */
  wait?: number;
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

export function waitMsOf(pod: Json): number {
  return 1000 * Number.parseInt(pod.metadata.annotations?.['lease-handoff.io/wait'] ?? '0s');
}

/** The same holder string comes back after a restart, and in the pod's replacement. */
const RECURRING = { kind: 'StatefulSet', flags: { identity: '{pod}' } } as const;
const PROBED = { probed: true, patch: addProbe };
/** It competes while it drains, also after a loss, and takes any lock that it can. */
const GREEDY = { drain: 4, flags: { 'standby-drains': true, 'exit-on-loss': false } };
const holder = (identity: string) => ({ flags: { identity }, patch: addNodeName });

/** Long enough for a replacement pod to start on a busy machine. */
const WAIT = 10;

/** Over half of the locks have `wait`. The short round and the soak take the first few. */
const KINDS: (Partial<Workload> & { name: string; lockCount?: number })[] = [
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
];

export const KIND_COUNT = KINDS.length;

/** Each kind in turn. A leader tries four writes or more while it drains, unless `writeEvery` is made longer. */
export function workloads(count: number, writeEvery = '500ms'): Workload[] {
  return Array.from({ length: count }, (_, index) => {
    const { lockCount = 1, ...kind } = KINDS[index % KINDS.length]!;
    const name = `${kind.name}-${String.fromCharCode(97 + Math.floor(index / KINDS.length))}`;
    const locks = Array.from({ length: lockCount }, (_, lock) => `${name}.${lock}`);
    const flags = { 'write-every': writeEvery, ...kind.flags };
    const annotations = kind.wait ? { wait: `${kind.wait}s` } : undefined;
    return { drain: 2, timings: [15, 10, 1], ...kind, name, locks, flags, annotations };
  });
}
