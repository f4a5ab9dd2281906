import type { LockKind } from '../../model/locks/lock.ts';
import { API_VERSION } from '../../model/names.ts';

export interface Resource {
  apiVersion: string;
  resource: string;
}

export const PODS: Resource = { apiVersion: 'v1', resource: 'pods' };
export const NAMESPACES: Resource = { apiVersion: 'v1', resource: 'namespaces' };
export const NODES: Resource = { apiVersion: 'v1', resource: 'nodes' };
export const EVENTS: Resource = { apiVersion: 'v1', resource: 'events' };
export const CONFIG_MAPS: Resource = { apiVersion: 'v1', resource: 'configmaps' };
export const ENDPOINTS: Resource = { apiVersion: 'v1', resource: 'endpoints' };
export const ENDPOINT_SLICES: Resource = { apiVersion: 'discovery.k8s.io/v1', resource: 'endpointslices' };
export const SECRETS: Resource = { apiVersion: 'v1', resource: 'secrets' };
export const DEPLOYMENTS: Resource = { apiVersion: 'apps/v1', resource: 'deployments' };
export const REPLICA_SETS: Resource = { apiVersion: 'apps/v1', resource: 'replicasets' };
export const LEASES: Resource = { apiVersion: 'coordination.k8s.io/v1', resource: 'leases' };
export const LEADERS: Resource = { apiVersion: API_VERSION, resource: 'leaders' };
export const FENCES: Resource = { apiVersion: API_VERSION, resource: 'fences' };
export const HISTORIES: Resource = { apiVersion: API_VERSION, resource: 'handoverhistories' };
export const STEP_DOWNS: Resource = { apiVersion: API_VERSION, resource: 'stepdowns' };
export const ACCESS_REVIEWS: Resource = {
  apiVersion: 'authorization.k8s.io/v1',
  resource: 'subjectaccessreviews',
};
export const POLICIES: Resource = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  resource: 'validatingadmissionpolicies',
};
export const POLICY_BINDINGS: Resource = { ...POLICIES, resource: 'validatingadmissionpolicybindings' };
export const MUTATING_WEBHOOKS: Resource = { ...POLICIES, resource: 'mutatingwebhookconfigurations' };
export const VALIDATING_WEBHOOKS: Resource = { ...POLICIES, resource: 'validatingwebhookconfigurations' };

export const LOCKS: Record<LockKind, Resource> = {
  Lease: LEASES,
  ConfigMap: CONFIG_MAPS,
  Endpoints: ENDPOINTS,
};

/** The path of one object, or of a collection if there is no name. */
export function pathOf(
  { apiVersion, resource }: Resource,
  { namespace, name }: { namespace?: string; name?: string } = {},
): string {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `${root}/${apiVersion}${scope}/${resource}${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
}

export function groupOf({ apiVersion }: Resource): string {
  return apiVersion.split('/').at(-2) ?? '';
}
