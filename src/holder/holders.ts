/** Gathers what `whoseLock` needs, from the cache or from uncached reads. */
import { type Config, hasFence } from '../model/config/schema.ts';
import { saidToActOutside } from '../model/enrolment/enrol.ts';
import { watches } from '../model/enrolment/namespaces.ts';
import { leasesNaming, type Claim, isOwned } from './rules/claim.ts';
import { Answers, type Depth } from './answers.ts';
import { unlistedHalf } from './rules/halves.ts';
import {
  type PodInView,
  contenders,
  needsRivalSearch,
  type Ownership,
  claimBy,
  whoseLock,
} from './rules/owner.ts';
import {
  type Election,
  type Lock,
  type LockId,
  lockKey,
  unlistedKinds,
  visibleKinds,
} from '../model/locks/lock.ts';
import { readAnnotated, readLease } from '../model/locks/read.ts';
import type { Lease, Pod } from '../model/kubernetes.ts';
import { isInjected } from '../model/pods.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { Api } from '../cluster/client/api.ts';
import { LOCKS, pathOf, PODS } from '../cluster/client/paths.ts';
import { Turns } from '../cluster/client/turns.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import { slimPod } from '../cluster/cache/slim-pod.ts';
import { searchRivals } from './rival-search.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

type Name = Pick<LockId, 'namespace' | 'name'>;

/** A quarter of the connections. */
const CALLS_PER_POD = 8;

export class Holders {
  readonly answers: Answers;
  /** Every call whose number grows with a pod's locks takes a turn. */
  readonly turns = new Turns(CALLS_PER_POD);
  readonly #api: Api;
  readonly #config: Config;
  readonly #cache: ClusterCache;

  constructor(api: Api, config: Config, cache: ClusterCache) {
    this.#api = api;
    this.#config = config;
    this.#cache = cache;
    this.answers = new Answers(api, cache, this.turns);
  }

  /** A guess from the cache that assumes every pod has the rights. Never fence or release by it. */
  presume(election: Election, known?: KnownPod): Ownership {
    return this.#ask(election, this.#podsInView(election, known ? [known] : []), () => true);
  }

  /**
   * What `whoseLock` says of this pod, for each of the elections that points to it, and what no watch shows of those that
   * it owns. `certain` has the keys of those to judge at that depth.
   */
  async judge(known: KnownPod, elections: Election[], certain: ReadonlySet<string>): Promise<Claim[]> {
    const { uid } = known.pod.metadata;
    const isCertain = (election: Election): boolean => election.some((lock) => certain.has(lockKey(lock)));
    const rivals = await this.#rivals(known, elections.filter(isCertain));
    const ownerships = await Promise.all(
      this.#withReuse(uid, elections).map((election) =>
        isCertain(election)
          ? this.#review(election, [known, ...rivals], 'certain')
          : this.#review(election, [known], 'cached'),
      ),
    );
    const claims = ownerships.flatMap((ownership) => claimBy(ownership, uid) ?? []);
    const [impersonation, obstacles] = await Promise.all([
      claims.some(isOwned) ? this.#impersonation(known, certain.size > 0 ? 'certain' : 'cached') : undefined,
      Promise.all(claims.map((claim) => this.#obstacle(claim))),
    ]);
    return claims.map((claim, i) => ({ ...claim, obstacle: obstacles[i], impersonation }));
  }

  /** The Leases that point to the pod and that it has the rights for, whether they are covered or not. */
  async writableLeases(pod: Pod): Promise<Lock[]> {
    const leases = leasesNaming(pod, this.#cache.locks.pointingTo(pod).flat());
    const allowed = await Promise.all(leases.map((lease) => this.answers.mayWrite(pod, lease, 'cached')));
    return leases.filter((_lease, i) => allowed[i]);
  }

  /** Reads the pod uncached. A deleted pod is returned as last seen, and one that is not enrolled as undefined. */
  async readPod(uid: string, { namespace, name }: Name): Promise<KnownPod | undefined> {
    if (!watches(this.#config, namespace)) return undefined;
    const pod = await this.turns.take(uid, () => this.#api.get<Pod>(pathOf(PODS, { namespace, name })));
    const known = this.#cache.pods.get(uid);
    if (pod?.metadata.uid === uid) return this.#cache.pods.updated(known, slimPod(pod));
    return known && { ...known, goneAt: known.goneAt ?? monotonicNow() };
  }

  /**
   * Reads the lock uncached, in every watched kind, since the cache may not have seen a multilock's second half yet.
   * It takes the turns of the pod with the UID `forPod`, or else of the one in the stamp.
   */
  async readElection({ namespace, name }: Name, forPod?: string): Promise<Election> {
    if (!watches(this.#config, namespace)) return [];
    const key = lockKey({ namespace, name });
    const uid = forPod ?? this.#cache.locks.lease(key)?.stamp?.writer ?? key;
    const halves = await Promise.all(
      visibleKinds(this.#config, namespace).map(async (kind) => {
        const object = await this.turns.take(uid, () =>
          this.#api.get<Lease>(pathOf(LOCKS[kind], { namespace, name })),
        );
        return object && (kind === 'Lease' ? readLease(object) : readAnnotated(kind, object, Date.now()));
      }),
    );
    return halves.flatMap((lock) => (lock ? this.#cache.locks.observed(lock) : []));
  }

  async #rivals(known: KnownPod, elections: Election[]): Promise<PodInView[]> {
    const { uid } = known.pod.metadata;
    await this.#cache.targets.cachePodsOf(elections.flat());
    const contestable = elections
      .flatMap((election) => claimBy(this.presume(election, known), uid) ?? [])
      .filter(needsRivalSearch);
    const config = { ...this.#config, targets: this.#cache.targets.current };
    return searchRivals(this.#api, config, contestable, (list) => this.turns.take(uid, list));
  }

  /** The other replica may have seen an earlier pod with the same holder string. It then says so in the Leader. */
  #withReuse(uid: string, elections: Election[]): Election[] {
    const leader = this.#cache.leaders.get(uid)?.spec;
    if (leader?.reason !== 'fixed-holder') return elections;
    const holders = new Set(leader.locks.map(({ holder }) => holder));
    return elections.map((election) =>
      election.map((lock) => (holders.has(lock.holder) ? { ...lock, reused: true } : lock)),
    );
  }

  /** Adds a half that is not watched. Only an owner's Lease is looked into, so a stranger's costs no read. */
  async #obstacle(claim: Claim): Promise<Finding | undefined> {
    const lease = claim.locks.find(({ kind }) => kind === 'Lease');
    if (claim.obstacle || !isOwned(claim) || !lease) return claim.obstacle;
    const kinds = unlistedKinds(visibleKinds(this.#config, lease.namespace));
    const found = await Promise.all(kinds.map((kind) => this.answers.hasHalf(claim, lease, kind)));
    const kind = kinds[found.indexOf(true)];
    return kind && unlistedHalf(kind, lease.namespace);
  }

  async #impersonation({ pod, settings }: KnownPod, depth: Depth): Promise<Finding | undefined> {
    const mayBeFenced = settings.mode === 'pre-stop' && hasFence(this.#config) && isInjected(pod.spec);
    const isOpen = saidToActOutside(pod, settings) === undefined && pod.outsideSigns.length === 0;
    return mayBeFenced && isOpen ? this.answers.impersonation(pod, depth) : undefined;
  }

  /** The first of `fresh` is the pod that is being judged. */
  async #review(election: Election, fresh: [PodInView, ...PodInView[]], depth: Depth): Promise<Ownership> {
    const pods = this.#podsInView(election, fresh);
    const held = election.filter(({ holder }) => holder !== '');
    const allowed = new Set<Pod>();
    await Promise.all(
      contenders(election, pods).map(async (pod) => {
        const answers = await Promise.all(
          held.map((lock) => this.answers.mayWrite(pod, lock, depth, fresh[0].pod.metadata.uid)),
        );
        if (answers.every(Boolean)) allowed.add(pod);
      }),
    );
    return this.#ask(election, pods, (pod) => allowed.has(pod));
  }

  #ask(election: Election, pods: PodInView[], mayWrite: (pod: Pod) => boolean): Ownership {
    const visible = visibleKinds(this.#config, election[0]?.namespace ?? '');
    return whoseLock(election, { pods, visible, mayWrite });
  }

  /** Lists each pod once. A pod that was just read replaces its cached copy. */
  #podsInView(election: Election, fresh: PodInView[]): PodInView[] {
    const all = [...fresh, ...election.flatMap((lock) => this.#cache.pods.pointedToBy(lock))];
    return [...new Map(all.reverse().map((each) => [each.pod.metadata.uid, each])).values()];
  }
}
