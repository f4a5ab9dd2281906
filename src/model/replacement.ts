/** Whether deleting a pod on a lost node gets it a replacement that can start, as Kubernetes would in the end. */
import type { PodTemplate, Toleration, Volume } from './kubernetes.ts';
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

export function isAttached(volume: Volume): boolean {
  return ATTACHED.some((source) => source in volume);
}

export function staysOnLostNode({ key, effect, tolerationSeconds }: Toleration): boolean {
  const matches = (!key || key === 'node.kubernetes.io/unreachable') && (!effect || effect === 'NoExecute');
  return matches && tolerationSeconds === undefined;
}
