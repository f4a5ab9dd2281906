/** A workload, and all that `status` knows of one. */
import { lockKey } from '../../../model/locks/lock.ts';
import type { LabelSelector, Metadata, Namespaced, Pod } from '../../../model/kubernetes.ts';
import { workloadOf } from '../../../model/pods.ts';
import type { Held } from './holders.ts';
import type { Measured } from './history.ts';
import { type Labelling, labellingOf } from './settings.ts';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
}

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
  held: [Held, ...Held[]];
  /** All its pods, cut down by `trimPod`. */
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

export function workloadIn(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { kind, namespace: pod.metadata.namespace, name };
}

export function workloadKey(workload: Workload): string {
  return `${workload.kind}:${lockKey(workload)}`;
}
