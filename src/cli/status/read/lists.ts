/**
 * Lists locks, workloads and histories. If a list is forbidden and not essential, `status` goes on and adds a
 * note.
 */
import { type Api, type CallOptions, METADATA_ONLY } from '../../../cluster/client/api.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { HISTORIES, LEASES, LOCKS, pathOf } from '../../../cluster/client/paths.ts';
import type { Lease, Namespaced } from '../../../model/kubernetes.ts';
import type { AnnotatedKind, Lock } from '../../../model/locks/lock.ts';
import {
  API_SERVER_LABEL,
  NODE_LEASE_NAMESPACE,
  readAnnotated,
  readLease,
} from '../../../model/locks/read.ts';
import { type HandoverHistory, readHistory } from '../../../observe/rules/record.ts';
import { type Definition, definitionOf, ROLLING_KINDS, type WorkloadObject } from '../rules/workloads.ts';

// Every node and every API server has a Lease as its heartbeat. Those are no elections, and are left out.
export const ELECTIONS_ONLY = {
  fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}`,
  labelSelector: `!${API_SERVER_LABEL}`,
};
// Where cert-manager and others keep their locks by default.
const USUAL_LOCK_NAMESPACE = 'kube-system';

/** Lists the locks of one namespace or of all. It also tries other namespaces, where the pods may hold locks too. */
export async function listLocks(api: Api, namespace: string | undefined, notes: string[]): Promise<Lock[]> {
  const leasesIn = (name?: string): Promise<Lock[]> =>
    collect(api, pathOf(LEASES, { namespace: name }), { query: ELECTIONS_ONLY }, (l: Lease) => readLease(l));
  const annotatedIn = (kind: AnnotatedKind, name?: string): Promise<Lock[] | undefined> => {
    const read = (object: Namespaced): Lock | undefined => readAnnotated(kind, object, Date.now());
    const path = pathOf(LOCKS[kind], { namespace: name });
    return unless([403], collect(api, path, { headers: METADATA_ONLY }, read));
  };
  const elsewhere = namespace !== undefined && namespace !== USUAL_LOCK_NAMESPACE;

  let leases = namespace === undefined ? undefined : await unless([403], leasesIn());
  if (!leases) {
    leases = await required('Leases', namespace, leasesIn(namespace));
    if (namespace !== undefined)
      notes.push('You may not list all Leases, so locks in other namespaces may be missing.');
    if (elsewhere) leases = leases.concat((await unless([403], leasesIn(USUAL_LOCK_NAMESPACE))) ?? []);
  }
  for (const kind of ['ConfigMap', 'Endpoints'] as const) {
    const [own, usual = []] = await Promise.all([
      annotatedIn(kind, namespace),
      elsewhere ? annotatedIn(kind, USUAL_LOCK_NAMESPACE) : [],
    ]);
    const plural = kind === 'ConfigMap' ? 'ConfigMaps' : kind;
    if (!own) notes.push(`You may not list ${plural}, so ${kind} locks are missing.`);
    leases = leases.concat(own ?? [], usual);
  }
  return leases;
}

export async function listDefinitions(
  api: Api,
  namespace: string | undefined,
  notes: string[],
): Promise<Definition[]> {
  const lists = await Promise.all(
    ROLLING_KINDS.map((kind) => {
      const path = pathOf({ apiVersion: 'apps/v1', resource: `${kind.toLowerCase()}s` }, { namespace });
      const list = collect(api, path, {}, (object: WorkloadObject) => definitionOf(kind, object));
      return unless([403], list);
    }),
  );
  const refused = ROLLING_KINDS.filter((_, i) => !lists[i]).map((kind) => `${kind}s`);
  if (refused.length > 0) {
    notes.push(`You may not list ${refused.join(', ')}, so their labels and strategies are not checked.`);
  }
  return lists.flatMap((list) => list ?? []);
}

export async function listHistories(api: Api, notes: string[]): Promise<HandoverHistory[]> {
  try {
    return await collect(api, pathOf(HISTORIES), {}, readHistory);
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    const cause =
      error.status === 403 ? 'You may not list HandoverHistories' : 'This install keeps no HandoverHistories';
    notes.push(`${cause}, so every time is an estimate.`);
    return [];
  }
}

/** Lists page by page, and keeps only what `pick` returns: all pods of a large cluster would not fit in memory. */
export async function collect<Kept>(
  api: Api,
  path: string,
  options: CallOptions,
  pick: (item: never) => Kept | undefined,
): Promise<Kept[]> {
  const kept: Kept[] = [];
  for await (const { items } of api.pages<never>(path, options)) {
    kept.push(...(items ?? []).map(pick).filter((item) => item !== undefined));
  }
  return kept;
}

/** Wraps a list that `status` cannot do without, so that a 403 becomes an error which says what to do. */
export function required<T>(what: string, namespace: string | undefined, list: Promise<T>): Promise<T> {
  return list.catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    const where = namespace === undefined ? 'all namespaces' : `the namespace ${namespace}`;
    throw new Error(`you may not list ${what} in ${where}: pass -n with a namespace where you may`, {
      cause: error,
    });
  });
}

// A call's time limit also runs while it waits for a socket, so too many calls at once would time out.
const CALLS_AT_ONCE = 16;

export async function inBatches<Item, Result>(
  items: Item[],
  call: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let i = 0; i < items.length; i += CALLS_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(i, i + CALLS_AT_ONCE).map(call))));
  }
  return results;
}
