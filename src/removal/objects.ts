/** The install's objects that get finalizers, and the writes that put these on and take them off. */
import type { Api, CallOptions } from '../cluster/client/api.ts';
import { unless } from '../cluster/client/errors.ts';
import { FENCES, pathOf, POLICIES, POLICY_BINDINGS, type Resource } from '../cluster/client/paths.ts';
import type { Stored } from '../model/kubernetes.ts';
import {
  BACKUP_POLICY,
  ELECTIONS_ROLE,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  PRODUCT,
  REMOVAL_FINALIZER,
  REMOVAL_ROLE,
} from '../model/names.ts';
import type { Fence } from '../model/records.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
export const SERVICE_ACCOUNTS: Resource = { apiVersion: 'v1', resource: 'serviceaccounts' };
export const ROLES: Resource = { apiVersion: RBAC, resource: 'roles' };
export const ROLE_BINDINGS: Resource = { apiVersion: RBAC, resource: 'rolebindings' };
export const CLUSTER_ROLES: Resource = { apiVersion: RBAC, resource: 'clusterroles' };
export const CLUSTER_ROLE_BINDINGS: Resource = { apiVersion: RBAC, resource: 'clusterrolebindings' };

/** This kind of patch adds to a list of finalizers, or takes from it, whatever others write meanwhile. */
const STRATEGIC = { 'Content-Type': 'application/strategic-merge-patch+json' };

export interface Found<T extends Stored = Stored> {
  path: string;
  object: T;
}

/**
 * The API server lets us patch a binding only while it can look up the policy, to check our right to its parameter. So
 * a policy is held before its binding, and let go after it.
 */
export interface Guard {
  policy?: Found;
  binding?: Found;
}

export interface Objects {
  fence: Guard;
  gate: Guard;
  backup: Guard;
  entries?: Found<Fence>;
  /** The roles and bindings with the rights on pods and Leases. */
  elections: Found[];
  account?: Found;
  /** The role and the binding with the right to take finalizers off. */
  removal: Found[];
}

export interface Scope {
  installNamespace: string;
  /** Whether there may be a Role in each of several namespaces. Looking for them makes the API server read all Roles. */
  hasRoles: boolean;
  /** Where Leases are looked for. Empty means everywhere. */
  namespaces: string[];
}

/** Reads them uncached, since a removal takes away the rights to watch them. */
export async function readObjects(api: Api, { installNamespace, hasRoles }: Scope): Promise<Objects> {
  const find = async (kind: Resource, name: string, namespace?: string): Promise<Found | undefined> => {
    const path = pathOf(kind, { namespace, name });
    const object = await api.get<Stored>(path);
    return object && { path, object };
  };
  const guard = async (name: string): Promise<Guard> => {
    const [policy, binding] = await Promise.all([find(POLICIES, name), find(POLICY_BINDINGS, name)]);
    return { policy, binding };
  };
  const grant = async (name: string): Promise<Found[]> =>
    (await Promise.all([find(CLUSTER_ROLES, name), find(CLUSTER_ROLE_BINDINGS, name)])).flatMap(
      (f) => f ?? [],
    );
  const everywhere = async (kind: Resource): Promise<Found[]> => {
    const query = { fieldSelector: `metadata.name=${ELECTIONS_ROLE}` };
    const all = hasRoles ? await api.list<Stored>(pathOf(kind), { query }) : [];
    return all.map((object) => ({ path: pathOf(kind, object.metadata), object }));
  };
  const [fence, gate, backup, entries, account, removal, ...elections] = await Promise.all([
    guard(FENCE_POLICY),
    guard(GATE_POLICY),
    guard(BACKUP_POLICY),
    find(FENCES, FENCE_NAME),
    find(SERVICE_ACCOUNTS, PRODUCT, installNamespace),
    grant(REMOVAL_ROLE),
    grant(ELECTIONS_ROLE),
    everywhere(ROLES),
    everywhere(ROLE_BINDINGS),
  ]);
  return { fence, gate, backup, entries, account, removal, elections: elections.flat() };
}

export function allOf({ fence, gate, backup, entries, account, removal, elections }: Objects): Found[] {
  const guards = [fence, gate, backup].flatMap(({ policy, binding }) => [policy, binding]);
  return [...guards, entries, account, ...removal, ...elections].flatMap((found) => found ?? []);
}

/** It fails with 422 if the object is being deleted and lacks one of them. */
export async function addFinalizers(
  api: Api,
  path: string,
  finalizers: string[],
  options?: CallOptions,
): Promise<void> {
  await api.patch(path, { metadata: { finalizers } }, { ...options, headers: STRATEGIC });
}

export async function removeFinalizers(
  api: Api,
  found: Found | undefined,
  finalizers: string[],
  options?: CallOptions,
): Promise<void> {
  const present = finalizers.filter((each) => found?.object.metadata.finalizers?.includes(each));
  if (!found || present.length === 0) return;
  const patch = { metadata: { '$deleteFromPrimitiveList/finalizers': present } };
  await unless([404], api.patch(found.path, patch, { ...options, headers: STRATEGIC }));
}

/**
 * For the objects that our own access rests on: whichever went first would take with it the right to let the others
 * go. The API server authorises a request before it asks for the body, so no body is sent until it has asked for all.
 */
export async function letGoTogether(api: Api, objects: Found[]): Promise<void> {
  const held = objects.filter(({ object }) => object.metadata.finalizers?.includes(REMOVAL_FINALIZER));
  const waiting = new Set(held);
  let go = (): void => undefined;
  const allAsked = new Promise<void>((resolve) => (go = resolve));
  await Promise.all(
    held.map((found) => {
      const beforeBody = (): Promise<void> => {
        waiting.delete(found);
        if (waiting.size === 0) go();
        return allAsked;
      };
      return removeFinalizers(api, found, [REMOVAL_FINALIZER], { beforeBody });
    }),
  );
}
