/** A workload whose pods are Ready only while they lead. Its rollout keeps the old leader until a new pod is Ready. */
import type { Container, Pod } from '../../../objects/kubernetes.ts';
import { isDeleting } from '../../../objects/pods.ts';
import type { Finding } from '../../../objects/reasons/index.ts';
import type { Held } from './holdings.ts';
import { peersOf } from './outlook.ts';
import { hasRestarted, readySince, runningSince, startupOf } from './pace.ts';
import type { Definition, Subject } from './workloads.ts';

export interface Deadlock {
  finding: Finding;
  /** The patch of the workload's spec that ends it. */
  remedy: { strategy: object } | { updateStrategy: object };
}

interface Probe {
  initialDelaySeconds?: number;
  periodSeconds?: number;
  httpGet?: { path?: string };
}

const DEFAULT_PERIOD_SECONDS = 10;
/** The kubelet cuts its times to seconds, and reports them a little later. */
const SLACK_SECONDS = 2;

export function findDeadlock({ held, members, definition }: Subject, now: number): Deadlock | undefined {
  const remedy = definition && remedyFor(definition);
  const sign = remedy && signOf(held[0], members, now);
  return sign ? { finding: { reason: 'ready-only-as-leader', detail: sign }, remedy } : undefined;
}

/** With one Ready pod at most, the old leader goes only if the strategy lets every pod be unavailable. */
function remedyFor({ workload, replicas, strategy }: Definition): Deadlock['remedy'] | undefined {
  const { type = 'RollingUpdate', rollingUpdate: { maxUnavailable, maxSurge } = {} } = strategy;
  if (type !== 'RollingUpdate') return undefined;
  if (workload.kind === 'StatefulSet') {
    // The API server refuses a rollingUpdate beside another type.
    return replicas > 1 ? { updateStrategy: { type: 'OnDelete', rollingUpdate: null } } : undefined;
  }
  if (workload.kind === 'DaemonSet') {
    const isFree = Math.ceil(podsOf(maxUnavailable ?? 1, replicas)) >= replicas;
    return isFree
      ? undefined
      : { updateStrategy: { rollingUpdate: { maxUnavailable: '100%', maxSurge: 0 } } };
  }
  // A Deployment rounds down, and takes 1 if it may not surge either.
  const least = podsOf(maxSurge ?? '25%', replicas) === 0 ? 1 : 0;
  const isFree = Math.max(least, Math.floor(podsOf(maxUnavailable ?? '25%', replicas))) >= replicas;
  return isFree ? undefined : { strategy: { rollingUpdate: { maxUnavailable: '100%' } } };
}

function podsOf(amount: number | string, replicas: number): number {
  return typeof amount === 'number' ? amount : (Number.parseInt(amount, 10) * replicas) / 100;
}

function signOf(held: Held, members: Pod[], now: number): string | undefined {
  const { pod } = held;
  const containers: (Container & { readinessProbe?: Probe })[] = pod.spec.containers;
  const probes = containers.flatMap(({ readinessProbe }) => readinessProbe ?? []);
  const peers = peersOf(pod, members);
  const isReady = (each: Pod): boolean => readySince(each) !== undefined;
  if (probes.length === 0 || isDeleting(pod) || !isReady(pod) || peers.some(isReady)) return undefined;

  const period = Math.max(...probes.map((p) => p.periodSeconds ?? DEFAULT_PERIOD_SECONDS)) + SLACK_SECONDS;
  const patienceMs = (startupOf(pod).seconds + period) * 1000;
  const stalled = peers.find((peer) => !hasRestarted(peer) && now - (runningSince(peer) ?? now) > patienceMs);
  if (stalled) return `${stalled.metadata.name} runs, but is not Ready`;

  const path = probes.map(({ httpGet }) => httpGet?.path ?? '').find((each) => /leader/i.test(each));
  if (path) return `its readiness probe asks ${path}`;
  const delay = Math.max(...probes.map((p) => p.initialDelaySeconds ?? 0));
  return readyOnAcquiring(held, delay, period) ? 'it was not Ready until it took the lock' : undefined;
}

/** Its probe failed for as long as a standby waits for a lock, and passed as soon as it had that lock. */
function readyOnAcquiring({ pod, lock }: Held, delay: number, period: number): boolean {
  const { acquiredAt = NaN, durationSeconds = NaN } = lock;
  const stoodBy = (acquiredAt - (runningSince(pod) ?? NaN)) / 1000;
  const untilReady = ((readySince(pod) ?? NaN) - acquiredAt) / 1000;
  const wasProbed = stoodBy >= Math.max(durationSeconds, delay + period);
  return wasProbed && untilReady >= -SLACK_SECONDS && untilReady <= period;
}
