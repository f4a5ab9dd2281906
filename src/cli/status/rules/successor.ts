/** Whether a successor could come while a leader still runs, judged before anybody deletes that leader. */
import type { Pod } from '../../../model/kubernetes.ts';
import { isDeleting, isMirror, MIRROR_ANNOTATION, workloadOf } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { hasStandby, type Scalable, whyNoSuccessor } from '../../../handover/rules/successor.ts';

export type Forecast =
  { type: 'successor'; standby: boolean } | { type: 'none'; finding: Finding } | { type: 'unknown' };

/** Keeps only the fields that are needed of a pod that holds no lock. All pods in full would not fit in memory. */
export function trimPod(pod: Pod): Pod {
  const { namespace, name, uid, resourceVersion, deletionTimestamp, labels } = pod.metadata;
  const { phase, conditions, containerStatuses } = pod.status ?? {};
  const annotations = isMirror(pod) ? { [MIRROR_ANNOTATION]: '' } : undefined;
  return {
    metadata: { namespace, name, uid, resourceVersion, deletionTimestamp, labels, annotations },
    spec: { containers: [] },
    status: {
      phase,
      conditions: conditions?.filter(({ type }) => type === 'PodScheduled' || type === 'Ready'),
      containerStatuses: containerStatuses?.map(({ name, restartCount, state }) => ({
        name,
        restartCount,
        state: { running: state?.running },
      })),
    },
  };
}

export function hasStandbyIn(forecast: Forecast | undefined): boolean {
  return forecast?.type === 'successor' && forecast.standby;
}

export function peersOf(pod: Pod, workload: Pod[]): Pod[] {
  return workload.filter((other) => other.metadata.uid !== pod.metadata.uid && !isDeleting(other));
}

/**
 * `scalable` is the pod's Deployment or, if it has none, its ReplicaSet. A Deployment is judged as in a rollout,
 * in which the old ReplicaSet replaces nothing.
 */
export function forecastSuccessor(pod: Pod, peers: Pod[], scalable: Scalable | undefined): Forecast {
  const owner = workloadOf(pod).kind === 'Deployment' ? { deployment: scalable } : { replicaSet: scalable };
  const finding = whyNoSuccessor(pod, peers, { namespace: { metadata: {} }, ...owner });
  if (!finding) return { type: 'successor', standby: hasStandby(peers) };
  const recreates = finding.reason === 'no-successor' && scalable?.spec?.strategy?.type === 'Recreate';
  return { type: 'none', finding: recreates ? { ...finding, detail: 'in a Recreate rollout' } : finding };
}
