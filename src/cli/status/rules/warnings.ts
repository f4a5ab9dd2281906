/**
 * Finds mistakes in workloads: misplaced or mistyped settings, targets that select nothing, and rollouts that
 * hang.
 */
import { idleTargets } from '../../../model/enrolment/idle-targets.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { misplacedKeys } from '../../../model/enrolment/misplaced.ts';
import { readSettings } from '../../../model/enrolment/settings.ts';
import { namedNamespace } from '../../../model/enrolment/target.ts';
import type { Container, Metadata, Pod } from '../../../model/kubernetes.ts';
import { isDeleting, isFinished, isInjected } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { drainsInOwnHook } from './pre-stop.ts';
import type { Setup } from './settings.ts';
import { hasRestarted, readySince, runningSince, startupOf } from './timings.ts';
import {
  type Definition,
  peersOf,
  type Subject,
  type Workload,
  workloadIn,
  workloadKey,
} from './workloads.ts';

/** Templates are checked too, since a workload may have no pod at present. */
export function findMistakes(
  definitions: Definition[],
  pods: Pod[],
): { workload: Workload; finding: Finding }[] {
  const live = pods.filter((pod) => !isDeleting(pod) && !isFinished(pod));
  const found = [
    ...definitions.map((each) => ({
      workload: each.workload,
      findings: [...misplacedKeys(each.own, each.template), ...mistyped(each.template)],
    })),
    ...live.map((pod) => ({ workload: workloadIn(pod), findings: mistyped(pod.metadata) })),
  ].flatMap(({ workload, findings }) => findings.map((finding) => ({ workload, finding })));
  return [...new Map(found.map((m) => [`${workloadKey(m.workload)} ${m.finding.reason}`, m])).values()];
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

export interface Warning {
  finding: Finding;
  /** The patch of the workload's spec that lets its rollout finish. */
  remedy?: { strategy: object } | { updateStrategy: object };
}

interface Probe {
  periodSeconds?: number;
  httpGet?: { path?: string };
}

const DEFAULT_PERIOD_SECONDS = 10;
/** The kubelet cuts its times to seconds, and reports them a little later. */
const SLACK_SECONDS = 2;

export function warningsOf(subject: Subject, now: number): Warning[] {
  // If pods are Ready only while they lead, a rollout hangs: it keeps the old leader until a new pod is Ready.
  const remedy = subject.definition && remedyFor(subject.definition);
  const detail = remedy && signOf(subject, now);
  const ownHook = isInjected(subject.rows[0].pod.spec) ? drainsInOwnHook(subject) : undefined;
  return [
    ...(detail ? [{ finding: { reason: 'ready-only-as-leader', detail } as const, remedy }] : []),
    ...(ownHook ? [{ finding: ownHook }] : []),
  ];
}

/** If only the leader is Ready, a rollout stops it only when the strategy allows every pod to be unavailable. */
function remedyFor({ workload, replicas, strategy }: Definition): Warning['remedy'] {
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

/** Of a pod that is not Ready. The node controller takes that condition away, and leaves the kubelet's other ones. */
function isOnLostNode({ status }: Pod): boolean {
  const others = status?.conditions?.filter(({ type }) => type !== 'Ready') ?? [];
  return (
    others.some(({ type }) => type === 'ContainersReady') && others.every((each) => each.status === 'True')
  );
}

function signOf(subject: Subject, now: number): string | undefined {
  const [{ pod }] = subject.rows;
  const containers: (Container & { readinessProbe?: Probe })[] = pod.spec.containers;
  const probes = containers.flatMap(({ readinessProbe }) => readinessProbe ?? []);
  const peers = peersOf(pod, subject);
  const isReady = (each: Pod): boolean => readySince(each) !== undefined;
  if (probes.length === 0 || isDeleting(pod) || !isReady(pod) || peers.some(isReady)) return undefined;

  const period = Math.max(...probes.map((p) => p.periodSeconds ?? DEFAULT_PERIOD_SECONDS)) + SLACK_SECONDS;
  const patienceMs = (startupOf(pod).seconds + period) * 1000;
  const stalled = peers.find(
    (peer) => !hasRestarted(peer) && !isOnLostNode(peer) && now - (runningSince(peer) ?? now) > patienceMs,
  );
  if (stalled) return `${stalled.metadata.name} runs, but is not Ready`;

  const path = probes.map(({ httpGet }) => httpGet?.path ?? '').find((each) => /leader/i.test(each));
  return path && `its readiness probe asks ${path}`;
}
