/**
 * Finds mistakes in workloads: misplaced or mistyped settings, targets that select nothing, and rollouts that
 * hang.
 */
import { idleTargets } from '../../../model/enrolment/idle-targets.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { readSettings } from '../../../model/enrolment/settings.ts';
import { namedNamespace } from '../../../model/enrolment/target.ts';
import type { Container, Metadata, Pod } from '../../../model/kubernetes.ts';
import {
  ACTS_OUTSIDE_API_ANNOTATION,
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
  WAIT_ANNOTATION,
} from '../../../model/names.ts';
import { isDeleting, isFinished } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import type { Held } from './holders.ts';
import type { Setup } from './settings.ts';
import { peersOf } from './successor.ts';
import { hasRestarted, readySince, runningSince, startupOf } from './timings.ts';
import { type Definition, type Subject, type Workload, workloadIn, workloadKey } from './workloads.ts';

/** `pods` are the labelled pods. Templates are checked too, since a workload may have no pod at present. */
export function findMistakes(
  definitions: Definition[],
  pods: Pod[],
): { workload: Workload; finding: Finding }[] {
  const live = pods.filter((pod) => !isDeleting(pod) && !isFinished(pod));
  const found = [
    ...definitions.map((each) => ({
      workload: each.workload,
      findings: [...misplaced(each), ...mistyped(each.template)],
    })),
    ...live.map((pod) => ({ workload: workloadIn(pod), findings: mistyped(pod.metadata) })),
  ].flatMap(({ workload, findings }) => findings.map((finding) => ({ workload, finding })));
  return [...new Map(found.map((m) => [`${workloadKey(m.workload)} ${m.finding.reason}`, m])).values()];
}

const SETTINGS = [
  LOCKS_ANNOTATION,
  CONTAINER_ANNOTATION,
  ON_CRASH_ANNOTATION,
  CLEAR_ANNOTATION,
  ACTS_OUTSIDE_API_ANNOTATION,
];

/** Many charts put their labels in both places, which does no harm. */
function misplaced({ own, template }: Definition): Finding[] {
  const label = own.labels[ELECTION_LABEL];
  const isMisplaced = (key: string): boolean =>
    key in own.annotations && own.annotations[key] !== template.annotations[key];
  const others = SETTINGS.filter(isMisplaced);
  const findings: (Finding | false)[] = [
    label !== undefined && label !== template.labels[ELECTION_LABEL] && { reason: 'label-misplaced' },
    isMisplaced(WAIT_ANNOTATION) && { reason: 'wait-misplaced' },
    others.length > 0 && { reason: 'annotation-misplaced', detail: others.join(', ') },
  ];
  return findings.filter((finding) => finding !== false);
}

function mistyped(metadata: Metadata): Finding[] {
  const read = readSettings(metadata);
  return read.type === 'found' || ['not-labelled', 'disabled'].includes(read.finding.reason)
    ? []
    : [read.finding];
}

/** `pods` are all those of `namespace`, so a view of one namespace judges only the targets that name it. */
export function findIdleTargets(
  setup: Setup,
  pods: Pod[],
  namespace: string | undefined,
): (Finding & { index: number })[] {
  const { targets, existingNamespaces: namespaces, preStop } = setup;
  const watched = pods.filter(({ metadata }) => watches(setup, metadata.namespace));
  return idleTargets(targets, { namespaces, pods: watched, preStop }).filter(
    ({ index }) => namespace === undefined || namedNamespace(targets[index] ?? {}) === namespace,
  );
}

/** If pods are Ready only while they lead, a rollout hangs: it keeps the old leader until a new pod is Ready. */
export interface Deadlock {
  finding: Finding;
  /** The patch of the workload's spec that lets its rollout finish. */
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

/** If only the leader is Ready, a rollout stops it only when the strategy allows every pod to be unavailable. */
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
  // A Deployment rounds maxUnavailable down, but raises it to 1 if maxSurge is 0.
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

/** Whether the pod stayed unready while it stood by, and became Ready just after it took the lock. */
function readyOnAcquiring({ pod, lock }: Held, delay: number, period: number): boolean {
  const { acquiredAt = NaN, durationSeconds = NaN } = lock;
  const stoodBy = (acquiredAt - (runningSince(pod) ?? NaN)) / 1000;
  const untilReady = ((readySince(pod) ?? NaN) - acquiredAt) / 1000;
  const wasProbed = stoodBy >= Math.max(durationSeconds, delay + period);
  return wasProbed && untilReady >= -SLACK_SECONDS && untilReady <= period;
}
