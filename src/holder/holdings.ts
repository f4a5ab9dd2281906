/** Gathers what `whoseLock` needs, from the cache or from uncached reads. */
import type { Config } from '../config/schema.ts';
import { watches } from '../enrolment/rules/namespaces.ts';
import { leasesNaming } from '../fence/rules/entries.ts';
import type { Claim, Suspect } from './rules/claim.ts';
import {
  type Candidate,
  contenders,
  needsRivalSearch,
  type Ownership,
  suspectWithUid,
  whoseLock,
} from './rules/owner.ts';
import { type Election, type Lock, visibleKinds } from '../objects/locks/lock.ts';
import { readAnnotated, readLease } from '../objects/locks/read.ts';
import type { Lease, Pod } from '../objects/kubernetes.ts';
import type { Api } from '../kube/api.ts';
import { LOCKS, pathOf, PODS } from '../kube/paths.ts';
import type { ClusterCache } from '../controller/cache/cluster.ts';
import type { KnownPod } from '../controller/cache/pods.ts';
import { Rights } from './rights.ts';
import { slimPod } from '../controller/cache/slim-pod.ts';
import { searchRivals } from './rival-search.ts';

interface Name {
  namespace: string;
  name: string;
}

/**
 * `cached` uses remembered access reviews, and sees only enrolled pods. `certain` reviews access anew and looks
 * for rivals among all pods. Every fence, offer and release needs `certain`.
 */
export type Depth = 'cached' | 'certain';

export class Holdings {
  readonly rights: Rights;
  readonly #api: Api;
  readonly #config: Config;
  readonly #cache: ClusterCache;

  constructor(api: Api, config: Config, cache: ClusterCache) {
    this.#api = api;
    this.#config = config;
    this.#cache = cache;
    this.rights = new Rights(api, (uid) => cache.pods.get(uid) !== undefined);
    cache.on('pod', ({ metadata: { uid } }) => cache.pods.get(uid) ?? this.rights.forget(uid));
  }

  /** Makes no call, and takes every pod to have the rights. It only says where to look closer. */
  presume(election: Election, known?: KnownPod): Ownership {
    return this.#ask(election, this.#candidates(election, known ? [known] : []), () => true);
  }

  /** What `whoseLock` says of this pod, for each of the elections that points to it. */
  async judge(
    known: KnownPod,
    depth: Depth,
    elections = this.#cache.locks.pointingTo(known.pod),
  ): Promise<Suspect[]> {
    const { uid } = known.pod.metadata;
    const presumed = depth === 'certain' ? elections.map((election) => this.presume(election, known)) : [];
    const contestable = presumed
      .flatMap((ownership) => suspectWithUid(ownership, uid)?.claim ?? [])
      .filter(needsRivalSearch);
    const config = { ...this.#config, targets: this.#cache.targets.current };
    const fresh = [known, ...(await searchRivals(this.#api, config, contestable))];
    const answers = await Promise.all(elections.map((election) => this.#review(election, fresh, depth)));
    return answers.flatMap((ownership) => suspectWithUid(ownership, uid) ?? []);
  }

  /** The Leases that point to the pod and that it has the rights for, whether they are covered or not. */
  async writableLeases(pod: Pod): Promise<Lock[]> {
    const leases = leasesNaming(pod, this.#cache.locks.pointingTo(pod).flat());
    const allowed = await Promise.all(leases.map((lease) => this.rights.mayWrite(pod, lease, 'cached')));
    return leases.filter((_lease, i) => allowed[i]);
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
    const halves = await Promise.all(
      visibleKinds(this.#config, namespace).map(async (kind) => {
        const object = await this.#api.get<Lease>(pathOf(LOCKS[kind], { namespace, name }));
        return object && (kind === 'Lease' ? readLease(object) : readAnnotated(kind, object, Date.now()));
      }),
    );
    return halves.flatMap((lock) => (lock ? this.#cache.locks.observed(lock) : []));
  }

  async #review(election: Election, fresh: Candidate[], depth: Depth): Promise<Ownership> {
    const candidates = this.#candidates(election, fresh);
    const held = election.filter(({ holder }) => holder !== '');
    const allowed = new Set<Pod>();
    await Promise.all(
      contenders(election, candidates).map(async (pod) => {
        const answers = await Promise.all(held.map((lock) => this.rights.mayWrite(pod, lock, depth)));
        if (answers.every(Boolean)) allowed.add(pod);
      }),
    );
    return this.#ask(election, candidates, (pod) => allowed.has(pod));
  }

  #ask(election: Election, candidates: Candidate[], mayWrite: (pod: Pod) => boolean): Ownership {
    const visible = visibleKinds(this.#config, election[0]?.namespace ?? '');
    return whoseLock(election, { candidates, visible, mayWrite });
  }

  /** Each pod once. What was just read comes first, and wins over the cache. */
  #candidates(election: Election, fresh: Candidate[]): Candidate[] {
    const all = [...fresh, ...election.flatMap((lock) => this.#cache.pods.suspectsOf(lock))];
    return [...new Map(all.reverse().map((each) => [each.pod.metadata.uid, each])).values()];
  }
}

/** The claims that stand. */
export function owned(suspects: Suspect[]): Claim[] {
  return suspects.filter(({ refusals }) => refusals.length === 0).map(({ claim }) => claim);
}
