/** A workload, and all that `status` knows of one. */
import { nodeNameVariables } from '../../../model/locks/identity.ts';
import type { LabelSelector, Metadata, Namespaced, Pod } from '../../../model/kubernetes.ts';
import { hasStandby, whyNoSuccessor } from '../../../handover/rules/successor.ts';
import { isDeleting, isMirror, MIRROR_ANNOTATION, workloadOf } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { type Workload, workloadKey } from '../../../observe/rules/record.ts';
import type { PodRows } from './rows.ts';
import type { Measured } from './history.ts';
import { type Labelling, labellingOf } from './settings.ts';

export { type Workload, workloadKey };

/** Changing the template of these kinds replaces their pods. A Job's is immutable, and a ReplicaSet's does not. */
export const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;

export interface Strategy {
  type?: string;
  rollingUpdate?: { maxUnavailable?: number | string; maxSurge?: number | string };
}

/** A Deployment, StatefulSet or DaemonSet, as the API server lists it. */
export interface WorkloadObject extends Namespaced {
  spec: {
    replicas?: number;
    selector: LabelSelector;
    strategy?: Strategy;
    updateStrategy?: Strategy;
    template: { metadata?: Metadata };
  };
  status?: { desiredNumberScheduled?: number };
}

/** The fields of a WorkloadObject that `status` uses. */
export interface Definition {
  workload: Workload;
  replicas: number;
  selector: LabelSelector;
  strategy: Strategy;
  own: Labelling;
  /** Unlike `own`, this has all labels, and not only those of lease-handoff. */
  template: Labelling;
}

/** A workload whose pods hold locks. */
export interface Subject {
  workload: Workload;
  rows: PodRows;
  /** All its pods, some of them cut down by `trimPod`. */
  members: Pod[];
  definition?: Definition;
  measured?: Measured;
}

export function definitionOf(kind: string, { metadata, spec, status }: WorkloadObject): Definition {
  const { namespace, name } = metadata;
  return {
    workload: { kind, namespace, name },
    replicas: status?.desiredNumberScheduled ?? spec.replicas ?? 1,
    selector: spec.selector,
    strategy: spec.strategy ?? spec.updateStrategy ?? {},
    own: labellingOf({ metadata }),
    template: { ...labellingOf(spec.template), labels: spec.template.metadata?.labels ?? {} },
  };
}

/** Keeps only the fields that are needed of a pod that holds no lock. All pods in full would not fit in memory. */
export function trimPod(pod: Pod): Pod {
  const { nodeName, hostNetwork, hostname, serviceAccountName } = pod.spec;
  const { phase, startTime, conditions, containerStatuses } = pod.status ?? {};
  const containers = pod.spec.containers.map((each) => ({ name: each.name, env: nodeNameVariables(each) }));
  return {
    metadata: { ...pod.metadata, annotations: isMirror(pod) ? { [MIRROR_ANNOTATION]: '' } : undefined },
    spec: { containers, nodeName, hostNetwork, hostname, serviceAccountName },
    status: {
      phase,
      startTime,
      conditions: conditions?.filter(({ type }) => type === 'PodScheduled' || type === 'Ready'),
      containerStatuses: containerStatuses?.map(({ name, restartCount, state }) => ({
        name,
        restartCount,
        state: { running: state?.running },
      })),
    },
  };
}

/** The workload's other pods that are not being deleted. */
export function peersOf(pod: Pod, { members }: Subject): Pod[] {
  return members.filter((other) => other.metadata.uid !== pod.metadata.uid && !isDeleting(other));
}

export function hasStandbyFor(pod: Pod, { members }: Subject): boolean {
  return members.some((other) => other !== pod && !isDeleting(other) && hasStandby([other]));
}

/** The same for all pods of a workload, and for the copies of a static pod, each of which is a workload of its own. */
export function familyOf(pod: Pod): string {
  const key = workloadKey(workloadIn(pod));
  return isMirror(pod) ? `static:${key.replace(`-${pod.spec.nodeName ?? ''}`, '')}` : key;
}

/**
 * Why no successor could come while this leader runs, judged before anybody deletes it. A Deployment is judged as in a
 * rollout, in which the old ReplicaSet replaces nothing. An owner that was not read is taken to replace its pods.
 */
export function whyNobodyComes(pod: Pod, subject: Subject): Finding | undefined {
  if (hasStandbyFor(pod, subject)) return undefined;
  const { workload, definition } = subject;
  const owner = { metadata: {}, spec: definition };
  const finding = whyNoSuccessor(pod, peersOf(pod, subject), {
    namespace: { metadata: {} },
    deployment: workload.kind === 'Deployment' ? owner : undefined,
    replicaSet: workload.kind === 'ReplicaSet' ? owner : undefined,
  });
  const recreates = finding?.reason === 'no-successor' && definition?.strategy.type === 'Recreate';
  return recreates ? { ...finding, detail: 'in a Recreate rollout' } : finding;
}

export function workloadIn(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { kind, namespace: pod.metadata.namespace, name };
}
