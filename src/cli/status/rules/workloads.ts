/** A workload, and all that `status` knows of one. */
import { lockKey } from '../../../objects/locks/lock.ts';
import type { LabelSelector, Metadata, Namespaced, Pod } from '../../../objects/kubernetes.ts';
import { workloadOf } from '../../../objects/pods.ts';
import type { Held } from './holders.ts';
import type { Measured } from './history.ts';
import { type Marks, marksOf } from './settings.ts';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
}

/** A change to their template replaces their pods. A Job's cannot be changed, and a ReplicaSet's does nothing. */
export const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;

export interface Strategy {
  type?: string;
  rollingUpdate?: { maxUnavailable?: number | string; maxSurge?: number | string };
}

/** One of those kinds, as the API server lists it. */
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

/** What counts of such an object. */
export interface Definition {
  workload: Workload;
  replicas: number;
  selector: LabelSelector;
  strategy: Strategy;
  own: Marks;
  /** With all its labels. */
  template: Marks;
}

/** A workload whose pods hold locks. */
export interface Subject {
  workload: Workload;
  held: [Held, ...Held[]];
  /** Sketches of all its pods. */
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
    own: marksOf({ metadata }),
    template: { ...marksOf(spec.template), labels: spec.template.metadata?.labels ?? {} },
  };
}

export function workloadIn(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { kind, namespace: pod.metadata.namespace, name };
}

export function workloadKey(workload: Workload): string {
  return `${workload.kind}:${lockKey(workload)}`;
}
