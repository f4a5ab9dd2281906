import { SHIM_PATH } from './names.ts';
import type { Container, Metadata, OwnerReference, PodSpec, PodTemplate, Pod, Stored } from './kubernetes.ts';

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

/** The hook's command in two parts: the shim with its own flags, and what stands for the app's own preStop. */
export function splitHook(container: Container): { shim: string[]; own: string[] } {
  const command = hasShimHook(container) ? (container.lifecycle?.preStop?.exec?.command ?? []) : [];
  const end = command.findIndex((word, i) => i > 1 && !/^--(grace|wait|followers|follow)=/.test(word));
  return end < 0 ? { shim: command, own: [] } : { shim: command.slice(0, end), own: command.slice(end) };
}

/** The value of one of the shim's flags. `grace` is the app's own grace period, without the wait. */
export function hookSeconds(container: Container, flag: 'grace' | 'wait' | 'follow'): number | undefined {
  const prefix = `--${flag}=`;
  const value = splitHook(container)
    .shim.find((word) => word.startsWith(prefix))
    ?.slice(prefix.length);
  return value !== undefined && /^\d+$/.test(value) ? Number(value) : undefined;
}

/** The container whose hook waits for a successor. */
export function leadOf(spec: PodSpec): Container | undefined {
  return longRunningContainers(spec).find((c) => hookSeconds(c, 'wait'));
}

/** Whether the container's hook only waits for the hook that waits for a successor. */
export function isFollower(container: Container): boolean {
  return hookSeconds(container, 'follow') !== undefined;
}

/** How many seconds the pod's hook may wait. The annotation can be edited on a running pod, and the hook cannot. */
export function waitOf(spec: PodSpec): number | undefined {
  const lead = leadOf(spec);
  return lead && hookSeconds(lead, 'wait');
}

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** Whether this is a mirror pod, the API server's copy of a static pod. */
export function isMirror(pod: PodTemplate): boolean {
  return pod.metadata?.annotations?.[MIRROR_ANNOTATION] !== undefined;
}

export function isDeleting(object: Stored | undefined): boolean {
  return object?.metadata.deletionTimestamp !== undefined;
}

/** Whether no container can start again. A deletionTimestamp does not show that, since the kubelet sees it late. */
export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** The object that controls the pod. */
export function ownerOf({ metadata }: { metadata?: Metadata }): OwnerReference | undefined {
  return metadata?.ownerReferences?.find((owner) => owner.controller);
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

/** Whether the object exists, and nobody has asked for its deletion. */
export function isStaying(object: Stored | undefined): boolean {
  return object !== undefined && !isDeleting(object);
}
