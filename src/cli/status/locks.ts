import type { AnnotatedKind, Lock } from '../../objects/locks/lock.ts';
import {
  API_SERVER_LABEL,
  NODE_LEASE_NAMESPACE,
  readAnnotated,
  readLease,
} from '../../objects/locks/read.ts';
import type { Lease, Namespaced } from '../../objects/kubernetes.ts';
import { type Api, METADATA_ONLY } from '../../kube/api.ts';
import { unless } from '../../kube/errors.ts';
import { LEASES, LOCKS, pathOf } from '../../kube/paths.ts';
import { collect, required } from './lists.ts';

// One of each per node and per API server, and none is an election.
export const ELECTIONS_ONLY = {
  fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}`,
  labelSelector: `!${API_SERVER_LABEL}`,
};
// Where cert-manager and others keep their locks by default.
const USUAL_HOME = 'kube-system';

/** The locks of a namespace, or of all; and as many others as may be read, since its pods may hold those. */
export async function listLocks(api: Api, namespace: string | undefined, notes: string[]): Promise<Lock[]> {
  const leasesIn = (name?: string): Promise<Lock[]> =>
    collect(api, pathOf(LEASES, { namespace: name }), { query: ELECTIONS_ONLY }, (l: Lease) => readLease(l));
  const annotatedIn = (kind: AnnotatedKind, name?: string): Promise<Lock[] | undefined> =>
    unless(
      [403],
      collect(
        api,
        pathOf(LOCKS[kind], { namespace: name }),
        { headers: METADATA_ONLY },
        (object: Namespaced) => readAnnotated(kind, object, Date.now()),
      ),
    );
  const elsewhere = namespace !== undefined && namespace !== USUAL_HOME;

  let leases = namespace === undefined ? undefined : await unless([403], leasesIn());
  if (!leases) {
    leases = await required('Leases', namespace, leasesIn(namespace));
    if (namespace !== undefined)
      notes.push('You may not list all Leases, so locks in other namespaces may be missing.');
    if (elsewhere) leases = leases.concat((await unless([403], leasesIn(USUAL_HOME))) ?? []);
  }
  for (const kind of ['ConfigMap', 'Endpoints'] as const) {
    const [own, usual = []] = await Promise.all([
      annotatedIn(kind, namespace),
      elsewhere ? annotatedIn(kind, USUAL_HOME) : [],
    ]);
    if (!own)
      notes.push(
        `You may not list ${kind === 'ConfigMap' ? 'ConfigMaps' : kind}, so ${kind} locks are missing.`,
      );
    leases = leases.concat(own ?? [], usual);
  }
  return leases;
}
