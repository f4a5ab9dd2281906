/** What the product has written on Leases and on its Namespace. The controller and the command clean it alike. */
import type { Api, Query } from '../cluster/client/api.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEASES, NAMESPACES, pathOf } from '../cluster/client/paths.ts';
import type { Lease, Stored } from '../model/kubernetes.ts';
import { NODE_LEASE_NAMESPACE } from '../model/locks/read.ts';
import { offeredBy } from '../model/locks/stamp.ts';
import { OFFERED_LABEL } from '../model/names.ts';
import { cleanLeasePatch, cleanNamespacePatch } from './rules/leftovers.ts';

/** A conflict is a renewal, and the next is seconds away. */
const TRIES = 5;
const AT_ONCE = 8;

/** One of `namespaces` may have been deleted, and our Role with it. */
async function listLeases(api: Api, namespaces: string[], query: Query): Promise<Lease[]> {
  if (namespaces.length === 0) return api.list<Lease>(pathOf(LEASES), { query });
  const lists = namespaces.map((namespace) =>
    unless([403], api.list<Lease>(pathOf(LEASES, { namespace }), { query })),
  );
  return (await Promise.all(lists)).flatMap((leases) => leases ?? []);
}

export async function listOffers(api: Api, namespaces: string[]): Promise<Lease[]> {
  return (await listLeases(api, namespaces, { labelSelector: OFFERED_LABEL })).filter(offeredBy);
}

/** Gives how many it changed. One that cannot be written holds up no other, and the first such error is thrown. */
export async function cleanLeases(api: Api, namespaces: string[]): Promise<number> {
  const all = await listLeases(api, namespaces, {
    fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}`,
  });
  const marked = all.filter(cleanLeasePatch);
  const errors: unknown[] = [];
  for (let i = 0; i < marked.length; i += AT_ONCE) {
    const some = marked.slice(i, i + AT_ONCE);
    await Promise.all(some.map((lease) => cleanLease(api, lease).catch((e: unknown) => errors.push(e))));
  }
  if (errors.length > 0) throw errors[0];
  return marked.length;
}

/** It withdraws the Lease's offer, if it has one. */
export async function cleanLease(api: Api, listed: Lease): Promise<void> {
  const path = pathOf(LEASES, listed.metadata);
  let lease: Lease | undefined = listed;
  for (let tries = 1; lease; tries++) {
    const patch = cleanLeasePatch(lease);
    if (!patch || (await unless(tries < TRIES ? [404, 409] : [404], api.patch(path, patch)))) return;
    lease = await api.get<Lease>(path);
  }
}

/** Gives whether it had anything of ours. */
export async function cleanNamespace(api: Api, namespace: Stored | undefined): Promise<boolean> {
  const patch = namespace && cleanNamespacePatch(namespace);
  if (patch) await unless([404], api.patch(pathOf(NAMESPACES, namespace.metadata), patch));
  return patch !== undefined;
}
