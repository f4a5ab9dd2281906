/** Getting a leader's Lease stamped, without which its hook neither releases nor offers. */
import { api, type History, type Json } from '../../lab/index.ts';

export const WATCHED = { 'lease-handoff.io/watched': 'true' };

/** A free Lease that has the label already, so that its first leader is stamped as it acquires, like every later one. */
export const createWatchedLease = (namespace: string, name: string): Promise<Json> =>
  api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace, name, labels: WATCHED },
    spec: {},
  });

/** Whether the controller knows by their stamps that the pod's locks are its own. */
export const hasStamps = (history: History, pod: Json): boolean =>
  history.leaderRecord(pod)?.spec.locks.every(({ knownBy }: Json) => knownBy === 'stamp') ?? false;

/** The headers with which the administrator calls as a pod, for one that has no process. */
export const asPod = ({ metadata, spec }: Json): Record<string, string> => ({
  'impersonate-user': `system:serviceaccount:${metadata.namespace}:${spec.serviceAccountName}`,
  'impersonate-extra-authentication.kubernetes.io%2fpod-name': metadata.name,
  'impersonate-extra-authentication.kubernetes.io%2fpod-uid': metadata.uid,
});
