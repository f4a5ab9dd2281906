/** Whether a successor could come while a leader still runs, judged before anybody deletes that leader. */
import type { Pod } from '../objects.ts';
import { type Scalable, whyNoSuccessor } from '../offer/successor.ts';
import { isDeleting, workloadOf } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';

export type Outlook = { type: 'successor' } | { type: 'none'; finding: Finding } | { type: 'unknown' };

/** All that counts of a peer. Every pod may be one, and whole pods would not fit in memory. */
export function sketchOf({ metadata, status }: Pod): Pod {
  const { namespace, name, uid, resourceVersion, deletionTimestamp } = metadata;
  return {
    metadata: { namespace, name, uid, resourceVersion, deletionTimestamp },
    spec: { containers: [] },
    status: {
      phase: status?.phase,
      conditions: status?.conditions?.filter((c) => c.type === 'PodScheduled'),
    },
  };
}

export function peersOf(pod: Pod, workload: Pod[]): Pod[] {
  return workload.filter((other) => other.metadata.uid !== pod.metadata.uid && !isDeleting(other));
}

/**
 * `scalable` is the pod's Deployment or, if it has none, its ReplicaSet. A Deployment is judged as in a rollout,
 * in which the old ReplicaSet replaces nothing.
 */
export function outlookOf(pod: Pod, peers: Pod[], scalable: Scalable | undefined): Outlook {
  const owner = workloadOf(pod).kind === 'Deployment' ? { deployment: scalable } : { replicaSet: scalable };
  const finding = whyNoSuccessor(pod, peers, { namespace: { metadata: {} }, ...owner });
  if (!finding) return { type: 'successor' };
  const recreates = finding.reason === 'no-successor' && scalable?.spec?.strategy?.type === 'Recreate';
  return { type: 'none', finding: recreates ? { ...finding, detail: 'in a Recreate rollout' } : finding };
}
