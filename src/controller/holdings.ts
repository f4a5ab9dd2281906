import type { Config } from '../config/schema.ts';
import { watches } from '../core/enrolment/namespaces.ts';
import { leasesNaming } from '../core/handoff/fence.ts';
import { competingClaims, findRival } from '../core/handoff/rivals.ts';
import { type Claim, claimOf, type Election } from '../core/holder/claim.ts';
import type { Lock } from '../core/locks/lock.ts';
import { readConfigMap, readLease } from '../core/locks/read.ts';
import type { Lease, Namespaced, Pod } from '../core/objects.ts';
import { serviceAccountOf } from '../core/pods.ts';
import type { Finding } from '../core/reasons/index.ts';
import type { Api } from '../kube/api.ts';
import { CONFIG_MAPS, LEASES, pathOf, PODS } from '../kube/paths.ts';
import type { ClusterCache } from './cache/cluster.ts';
import type { KnownPod } from './cache/pods.ts';
import { Rights } from './cache/rights.ts';
import { slimPod } from './cache/slim-pod.ts';

interface Name {
  namespace: string;
  name: string;
}

/** Works out who holds what, from the cache or from uncached reads. */
export class Holdings {
  readonly #api: Api;
  readonly #config: Config;
  readonly #cache: ClusterCache;
  readonly #rights: Rights;

  constructor(api: Api, config: Config, cache: ClusterCache) {
    this.#api = api;
    this.#config = config;
    this.#cache = cache;
    this.#rights = new Rights(api);
    cache.on('pod', ({ metadata: { uid } }) => cache.pods.get(uid) ?? this.#rights.forget(uid));
  }

  /** The pod's claims to these elections, with rights and rivals not yet checked. */
  claims(known: KnownPod, elections = this.#cache.locks.namingPod(known.pod)): Claim[] {
    return elections
      .map((election) => {
        const visible = this.#config.configMapLocks.includes(election[0]?.namespace ?? '');
        return claimOf(known, election, visible);
      })
      .filter((claim) => claim !== undefined && 'holder' in claim);
  }

  /** The claims that the pod has the rights for, and that no other enrolled pod could make. */
  async upheld(claims: Claim[], from: 'cache' | 'server'): Promise<Claim[]> {
    const objections = await Promise.all(claims.map((claim) => this.#objection(claim, from)));
    return claims.filter((_claim, i) => !objections[i]);
  }

  /** The Leases that name the pod and that it has the rights for, whether they are covered or not. */
  async writableLeases(pod: Pod): Promise<Lock[]> {
    const leases = leasesNaming(pod, this.#cache.locks.namingPod(pod).flat());
    const allowed = await Promise.all(leases.map((lease) => this.#rights.mayWrite(pod, lease, 'cache')));
    return leases.filter((_lease, i) => allowed[i]);
  }

  /** Why the lock of a dead claimant is still not ours to free. */
  async objectionToRelease(claim: Claim): Promise<Finding | undefined> {
    const [objection, rival] = await Promise.all([this.#objection(claim, 'server'), this.readRival([claim])]);
    return objection ?? rival;
  }

  /** Uncached, since the cache has only enrolled pods. `claims` are one pod's. */
  async readRival(claims: Claim[]): Promise<Finding | undefined> {
    const contestable = claims.filter(({ uniqueness }) => uniqueness !== 'random');
    const pod = contestable[0]?.pod;
    if (!pod) return undefined;
    const account = serviceAccountOf(pod);
    const fieldSelector = account
      ? `spec.serviceAccountName=${account}`
      : `spec.nodeName=${pod.spec.nodeName ?? ''}`;
    const path = pathOf(PODS, { namespace: pod.metadata.namespace });
    const pods = await this.#api.list<Pod>(path, { query: { fieldSelector } });
    const rival = contestable.map((claim) => findRival(claim, pods, this.#config.targets)).find(Boolean);
    return rival && rivalFinding(rival);
  }

  /** Uncached. A pod that no longer exists is as it was last seen. Undefined if it is not enrolled or known. */
  async readPod(uid: string, { namespace, name }: Name): Promise<KnownPod | undefined> {
    if (!watches(this.#config, namespace)) return undefined;
    const pod = await this.#api.get<Pod>(pathOf(PODS, { namespace, name }));
    const known = this.#cache.pods.get(uid);
    if (pod?.metadata.uid === uid) return this.#cache.pods.updated(known, slimPod(pod));
    return known && { ...known, goneAt: known.goneAt ?? Date.now() };
  }

  /** Uncached, and with both halves, of which the cache may not have seen the second yet. */
  async readElection({ namespace, name }: Name): Promise<Election> {
    if (!watches(this.#config, namespace)) return [];
    const [lease, configMap] = await Promise.all([
      this.#api.get<Lease>(pathOf(LEASES, { namespace, name })),
      this.#config.configMapLocks.includes(namespace)
        ? this.#api.get<Namespaced>(pathOf(CONFIG_MAPS, { namespace, name }))
        : undefined,
    ]);
    const halves = [lease && readLease(lease), configMap && readConfigMap(configMap, Date.now())];
    return halves.filter((lock): lock is Lock => lock !== undefined);
  }

  async #objection(claim: Claim, from: 'cache' | 'server'): Promise<Finding | undefined> {
    if (!(await this.#rights.cover(claim, from))) return { reason: 'access-denied' };
    for (const other of competingClaims(claim, this.#cache.pods.namesakes(claim.holder))) {
      // A namesake without the rights cannot be the holder, and must not be able to block a stranger's handoff.
      if (await this.#rights.cover(other, from)) return rivalFinding(other.pod);
    }
    return undefined;
  }
}

function rivalFinding({ metadata }: Pod): Finding {
  return { reason: 'rival-pod', detail: `${metadata.namespace}/${metadata.name}` };
}
