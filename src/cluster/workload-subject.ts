import type { Pod, Stored } from '../model/kubernetes.ts';
import { ownerOf, workloadOf } from '../model/pods.ts';
import type { Api } from './client/api.ts';
import { DEPLOYMENTS, pathOf } from './client/paths.ts';
import type { Subject } from './events.ts';

/** The kind and name in an ownerReference are not validated, and can be of any length. */
const MAX_NAME = 253;

/**
 * A pod's workload, as the subject of an Event. `kubectl describe` finds Events by UID, and a pod has only that of its
 * ReplicaSet. It never rejects.
 */
export async function workloadSubject(api: Api, pod: Pod): Promise<Subject> {
  const { kind, name } = workloadOf(pod);
  const { namespace } = pod.metadata;
  const owner = ownerOf(pod);
  const { apiVersion = 'v1', uid = pod.metadata.uid } = owner ?? {};
  const subject = { apiVersion, kind: kind.slice(0, MAX_NAME), namespace, name: name.slice(0, MAX_NAME) };
  if (!owner || owner.kind === kind) return { ...subject, uid };
  const deployment = await api.get<Stored>(pathOf(DEPLOYMENTS, { namespace, name })).catch(() => undefined);
  return { ...subject, uid: deployment?.metadata.uid ?? '' };
}
