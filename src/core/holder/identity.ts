/** Which holder strings the election libraries derive from a pod. */
import type { Container, Pod } from '../objects.ts';
import { isMirror, longRunningContainers, ownerOf } from '../pods.ts';

/**
 * How far a name tells pods apart. `random`: from every other pod. `stable`: from the others that are in its
 * namespace now, but not from its predecessors. `shared`: not at all.
 */
export type Uniqueness = 'random' | 'stable' | 'shared';

export interface Identity {
  uniqueness: Uniqueness;
  /** Whether a restarted container would come back under the same holder string. */
  recurs: boolean;
}

const WITH_UUID = /^(.+)_([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;
const WRAPPED = [/^(.+)-external-cert-manager-controller$/, /^elector-(.+)-\d{1,10}$/];
const MAX_HOSTNAME = 63;

export const JOB_INDEX_ANNOTATION = 'batch.kubernetes.io/job-completion-index';

/** The names that a holder string may have been built from. */
export function namesInHolder(holder: string): string[] {
  if (holder === '') return [];
  return [holder, ...[WITH_UUID, ...WRAPPED].flatMap((form) => form.exec(holder)?.[1] ?? [])];
}

/** The names that a process in the pod may take for its own. */
export function namesOfPod(pod: Pod): Map<string, Uniqueness> {
  const { name } = pod.metadata;
  const own = hasRandomName(pod) ? 'random' : 'stable';
  const names = new Map<string, Uniqueness>([[name, isMirror(pod) ? 'shared' : own]]);

  const hostname = hostnameOf(pod);
  if (hostname !== undefined) {
    // A StatefulSet sets spec.hostname to the pod's name, which is no more shared than that name.
    const ownName = hostname === name && !pod.spec.hostNetwork && !isMirror(pod);
    names.set(hostname, ownName ? own : 'shared');
    // The CSI sidecars' spelling. It makes `a.b` and `a-b` one name, which random suffixes still tell apart.
    const dashed = hostname.replaceAll(/[^a-zA-Z0-9-]/g, '-');
    if (!names.has(dashed)) names.set(dashed, ownName && own === 'random' ? own : 'shared');
  }
  if (pod.spec.nodeName && readsNodeName(pod)) names.set(pod.spec.nodeName, 'shared');
  return names;
}

/** Undefined unless the whole holder string is one that this pod could have chosen. */
export function identify(holder: string, pod: Pod): Identity | undefined {
  const names = namesOfPod(pod);
  const [uniqueness] = namesInHolder(holder).flatMap((name) => names.get(name) ?? []);
  if (!uniqueness) return undefined;
  const uuid = WITH_UUID.exec(holder)?.[2];
  return { uniqueness, recurs: uuid === undefined || uuid === pod.metadata.uid };
}

// By the owner's kind, since a StatefulSet's pods carry a generateName too.
function hasRandomName(pod: Pod): boolean {
  const kind = ownerOf(pod)?.kind;
  const indexed = pod.metadata.annotations?.[JOB_INDEX_ANNOTATION] !== undefined;
  return kind === 'ReplicaSet' || kind === 'DaemonSet' || (kind === 'Job' && !indexed);
}

function hostnameOf({ metadata, spec }: Pod): string | undefined {
  if (spec.hostNetwork) return spec.nodeName;
  const hostname = spec.hostnameOverride ?? spec.hostname ?? metadata.name;
  return hostname.length > MAX_HOSTNAME ? hostname.slice(0, MAX_HOSTNAME).replace(/[-.]+$/, '') : hostname;
}

function readsNodeName(pod: Pod): boolean {
  return longRunningContainers(pod.spec).some((container) => nodeNameVariables(container).length > 0);
}

export function nodeNameVariables({ env = [] }: Container): NonNullable<Container['env']> {
  return env.filter((variable) => variable.valueFrom?.fieldRef?.fieldPath === 'spec.nodeName');
}
