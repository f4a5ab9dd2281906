/** Whether deleting a pod on a lost node gets it a replacement that can start, as Kubernetes would in the end. */
import type { Settings } from './enrolment/settings.ts';
import type { Pod, PodTemplate, Toleration, Volume } from './kubernetes.ts';
import type { LockId } from './locks/lock.ts';
import { ownerOf } from './pods.ts';
import type { Finding } from './reasons/index.ts';

/** A claim does not show whether its volume can be shared. The others are disks that one node attaches at a time. */
const ATTACHED = [
  'persistentVolumeClaim',
  'awsElasticBlockStore',
  'azureDisk',
  'cinder',
  'fc',
  'gcePersistentDisk',
  'iscsi',
  'portworxVolume',
  'rbd',
  'vsphereVolume',
];

export function whyNotReplaced(pod: PodTemplate): Finding | undefined {
  const { volumes = [], tolerations = [] } = pod.spec;
  const owner = ownerOf(pod);
  // A StatefulSet waits until the object is gone, and a Job would count a failure.
  if (owner?.kind !== 'ReplicaSet' || (owner.apiVersion ?? 'apps/v1') !== 'apps/v1')
    return { reason: 'not-replica-set' };
  const volume = volumes.find(isAttached);
  if (volume) return { reason: 'volume-attached', detail: volume.name };
  return tolerations.some(staysOnLostNode) ? { reason: 'tolerates-lost-node' } : undefined;
}

/**
 * Whether the pod may be deleted over this lock. While the webhook is away, a tenant can forge a stamp on a Lease
 * in their own namespace, and give any account the right to write it. A pod with `locks` owns only those that it names.
 */
export function isBeyondStrangers({ namespace }: LockId, pod: Pod, settings: Settings | undefined): boolean {
  return namespace === pod.metadata.namespace || namespace === 'kube-system' || settings?.locks !== undefined;
}

export function isAttached(volume: Volume): boolean {
  return ATTACHED.some((source) => source in volume);
}

export function staysOnLostNode({ key, effect, tolerationSeconds }: Toleration): boolean {
  const matches = (!key || key === 'node.kubernetes.io/unreachable') && (!effect || effect === 'NoExecute');
  return matches && tolerationSeconds === undefined;
}
