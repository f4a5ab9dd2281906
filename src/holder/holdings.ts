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
import { type Election, formatLock, type Lock, type LockId, visibleKinds } from '../objects/locks/lock.ts';
import { readAnnotated, readLease } from '../objects/locks/read.ts';
import type { Lease, Pod } from '../objects/kubernetes.ts';
import { podMayWrite } from '../kube/access.ts';
import type { Api } from '../kube/api.ts';
import { LOCKS, pathOf, PODS } from '../kube/paths.ts';
import type { ClusterCache } from '../controller/cache/cluster.ts';
import type { KnownPod } from '../controller/cache/pods.ts';
import { slimPod } from '../controller/cache/slim-pod.ts';
import { searchRivals } from './rival-search.ts';
import { monotonicNow } from '../kube/clock.ts';

type Name = Pick<LockId, 'namespace' | 'name'>;

/** How long a denial is remembered, since rights may be granted later. A grant is kept until a `certain` review. */
const DENIAL_MS = 60_000;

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

  /** A guess from the cache that assumes every pod has the rights. Never fence or release by it. */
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

  /** Reads the pod uncached. A deleted pod is returned as last seen, and one that is not enrolled as undefined. */
  async readPod(uid: string, { namespace, name }: Name): Promise<KnownPod | undefined> {
    if (!watches(this.#config, namespace)) return undefined;
    const pod = await this.#api.get<Pod>(pathOf(PODS, { namespace, name }));
    const known = this.#cache.pods.get(uid);
    if (pod?.metadata.uid === uid) return this.#cache.pods.updated(known, slimPod(pod));
    return known && { ...known, goneAt: known.goneAt ?? monotonicNow() };
  }

  /** Reads the lock uncached, in every kind, since the cache may not have seen a multilock's second half yet. */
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

  /** Lists each pod once. A pod that was just read replaces its cached copy. */
  #candidates(election: Election, fresh: Candidate[]): Candidate[] {
    const all = [...fresh, ...election.flatMap((lock) => this.#cache.pods.suspectsOf(lock))];
    return [...new Map(all.reverse().map((each) => [each.pod.metadata.uid, each])).values()];
  }
}

/** The claims of those suspects that own their locks. */
export function owned(suspects: Suspect[]): Claim[] {
  return suspects.filter(({ refusals }) => refusals.length === 0).map(({ claim }) => claim);
}

/** Access reviews, remembered so that a renewal costs no call. */
class Rights {
  readonly #api: Api;
  readonly #answers = new Map<string, Map<string, { allowed: boolean; at: number }>>();
  readonly #isEnrolled: (podUid: string) => boolean;

  constructor(api: Api, isEnrolled: (podUid: string) => boolean) {
    this.#api = api;
    this.#isEnrolled = isEnrolled;
  }

  forget(podUid: string): void {
    this.#answers.delete(podUid);
  }

  async mayWrite(pod: Pod, lock: LockId, depth: Depth): Promise<boolean> {
    const { uid } = pod.metadata;
    const answers = this.#answers.get(uid) ?? new Map<string, { allowed: boolean; at: number }>();
    // Only enrolled pods are remembered, since no watch reports the deletion of any other.
    if (this.#isEnrolled(uid)) this.#answers.set(uid, answers);
    const known = depth === 'cached' ? answers.get(formatLock(lock)) : undefined;
    if (known && (known.allowed || monotonicNow() - known.at < DENIAL_MS)) return known.allowed;
    const allowed = await podMayWrite(this.#api, pod, lock);
    answers.set(formatLock(lock), { allowed, at: monotonicNow() });
    return allowed;
  }
}
