import type { Lock } from '../../core/locks/lock.ts';
import { API_SERVER_LABEL, NODE_LEASE_NAMESPACE, readConfigMap, readLease } from '../../core/locks/read.ts';
import type { Lease, Namespaced } from '../../core/objects.ts';
import { type Api, METADATA_ONLY } from '../../kube/api.ts';
import { unless } from '../../kube/errors.ts';
import { CONFIG_MAPS, LEASES, pathOf } from '../../kube/paths.ts';
import { collect, required } from './lists.ts';

// One of each per node and per API server, and none is an election.
const ELECTIONS_ONLY = {
  fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}`,
  labelSelector: `!${API_SERVER_LABEL}`,
};
// Where cert-manager and others keep their locks by default.
const USUAL_HOME = 'kube-system';

/** The locks of a namespace, or of all; and as many others as may be read, since its pods may hold those. */
export async function listLocks(api: Api, namespace: string | undefined, notes: string[]): Promise<Lock[]> {
  const leasesIn = (name?: string): Promise<Lock[]> =>
    collect(api, pathOf(LEASES, { namespace: name }), { query: ELECTIONS_ONLY }, (l: Lease) => readLease(l));
  const configMapsIn = (name?: string): Promise<Lock[] | undefined> =>
    unless(
      [403],
      collect(api, pathOf(CONFIG_MAPS, { namespace: name }), { headers: METADATA_ONLY }, (map: Namespaced) =>
        readConfigMap(map, Date.now()),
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
  const [own, usual = []] = await Promise.all([
    configMapsIn(namespace),
    elsewhere ? configMapsIn(USUAL_HOME) : [],
  ]);
  if (!own) notes.push('You may not list ConfigMaps, so ConfigMap locks are missing.');
  return [...leases, ...(own ?? []), ...usual];
}
