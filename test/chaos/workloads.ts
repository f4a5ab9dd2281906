/** The elections that run side by side. */
import type { ElectorOptions, Json } from '../lab/index.ts';

export interface Workload extends ElectorOptions {
  name: string;
  locks: string[];
  /** Whether its container has a liveness probe. */
  probed?: boolean;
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

/** The same holder string comes back after a restart, and in the pod's replacement. */
const RECURRING = { kind: 'StatefulSet', flags: { identity: '{pod}' } } as const;

const KINDS: (Partial<Workload> & { name: string; lockCount?: number })[] = [
  { name: 'plain', mode: 'pre-stop' },
  { name: 'after-exit', mode: 'after-exit' },
  { name: 'three-locks', mode: 'pre-stop', lockCount: 3 },
  { name: 'probed', mode: 'pre-stop', probed: true, patch: addProbe },
  { name: 'stateful', mode: 'pre-stop', ...RECURRING },
  // It competes while it drains, also after a loss, and takes any lock that it can.
  { name: 'greedy', mode: 'pre-stop', drain: 4, flags: { 'standby-drains': true, 'exit-on-loss': false } },
  { name: 'long-drain', mode: 'pre-stop', drain: 12, timings: [30, 20, 2] },
  { name: 'stateful-exit', mode: 'after-exit', ...RECURRING },
];

/** Each kind in turn. A leader tries four writes or more while it drains, unless `writeEvery` is made longer. */
export function workloads(count: number, writeEvery = '500ms'): Workload[] {
  return Array.from({ length: count }, (_, index) => {
    const { lockCount = 1, ...kind } = KINDS[index % KINDS.length]!;
    const name = `${kind.name}-${String.fromCharCode(97 + Math.floor(index / KINDS.length))}`;
    const locks = Array.from({ length: lockCount }, (_, lock) => `${name}.${lock}`);
    const flags = { 'write-every': writeEvery, ...kind.flags };
    return { drain: 2, timings: [15, 10, 1], ...kind, name, locks, flags };
  });
}
