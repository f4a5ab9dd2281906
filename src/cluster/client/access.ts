import type { LockId } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { serviceAccountOf } from '../../model/pods.ts';
import type { Api } from './api.ts';
import { ACCESS_REVIEWS, groupOf, LOCKS, pathOf } from './paths.ts';

export interface Action {
  verb: string;
  group: string;
  resource: string;
  namespace?: string;
  name?: string;
}

/** Whether a service account, with the groups that its tokens carry, may do this. */
export async function accountMay(
  api: Api,
  { namespace, name }: { namespace: string; name: string },
  action: Action,
): Promise<boolean> {
  const review = await api.create<{ status: { allowed: boolean } }>(pathOf(ACCESS_REVIEWS), {
    spec: {
      user: `system:serviceaccount:${namespace}:${name}`,
      groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
      resourceAttributes: action,
    },
  });
  return review.status.allowed;
}

/** Whether the pod could free the lock itself. A static pod has no service account, so its target is trusted. */
export async function podMayWrite(api: Api, pod: Pod, lock: LockId): Promise<boolean> {
  const name = serviceAccountOf(pod);
  if (name === undefined) return true;
  const account = { namespace: pod.metadata.namespace, name };
  const kind = LOCKS[lock.kind];
  const object = {
    group: groupOf(kind),
    resource: kind.resource,
    namespace: lock.namespace,
    name: lock.name,
  };
  return (
    (await accountMay(api, account, { ...object, verb: 'update' })) ||
    accountMay(api, account, { ...object, verb: 'patch' })
  );
}

/**
 * The ways in which an account of this namespace might impersonate others, also with the `impersonate:` verbs of
 * Kubernetes 1.36. A permission that is limited by `resourceNames` is not found.
 */
export function waysToImpersonate(namespace: string): Action[] {
  const group = 'authentication.k8s.io';
  return [
    { verb: 'impersonate', group: '', resource: 'users' },
    { verb: 'impersonate', group: '', resource: 'serviceaccounts', namespace },
    { verb: 'impersonate:user-info', group, resource: 'users' },
    { verb: 'impersonate:serviceaccount', group, resource: 'serviceaccounts', namespace },
    { verb: 'impersonate:arbitrary-node', group, resource: 'nodes' },
    { verb: 'impersonate:associated-node', group, resource: 'nodes' },
  ];
}
