import { SHIM_PATH } from './names.ts';
import type { Container, PodSpec, PodTemplate, Pod } from './objects.ts';

/** Native sidecars, then regular containers: those that run side by side and can have hooks. */
export function longRunningContainers(spec: PodSpec): Container[] {
  return [...(spec.initContainers ?? []).filter((c) => c.restartPolicy === 'Always'), ...spec.containers];
}

export function hasShimHook(container: Container): boolean {
  return container.lifecycle?.preStop?.exec?.command?.[0] === SHIM_PATH;
}

export function isInjected(spec: PodSpec): boolean {
  return longRunningContainers(spec).some(hasShimHook);
}

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** The API server's copy of a static pod. */
export function isMirror(pod: PodTemplate): boolean {
  return pod.metadata?.annotations?.[MIRROR_ANNOTATION] !== undefined;
}

export function isDeleting(pod: Pod): boolean {
  return pod.metadata.deletionTimestamp !== undefined;
}

/** A deletionTimestamp is not enough: the kubelet may have restarted a container just before it saw that. */
export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** The kind and name of the object that controls the pod. */
export function ownerOf(pod: Pod): { kind: string; name: string } | undefined {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function serviceAccountOf(pod: Pod): string | undefined {
  return isMirror(pod) ? undefined : (pod.spec.serviceAccountName ?? 'default');
}

/** What a pod belongs to. The ReplicaSets of one Deployment count as one workload. */
export function workloadOf(pod: Pod): { kind: string; name: string } {
  const owner = ownerOf(pod);
  if (!owner || isMirror(pod)) return { kind: 'Pod', name: pod.metadata.name };
  const hash = pod.metadata.labels?.['pod-template-hash'];
  return owner.kind === 'ReplicaSet' && hash && owner.name.endsWith(`-${hash}`)
    ? { kind: 'Deployment', name: owner.name.slice(0, -hash.length - 1) }
    : { kind: owner.kind, name: owner.name };
}
