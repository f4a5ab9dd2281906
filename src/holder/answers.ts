/**
 * Asks the API server what no watch shows, and remembers the answers, so that a renewal costs no call. An answer goes
 * with its pod or its lock.
 */
import type { Claim } from './rules/claim.ts';
import { isOtherHalf } from './rules/halves.ts';
import { type AnnotatedKind, type Lock, type LockId, lockKey } from '../model/locks/lock.ts';
import { readAnnotated } from '../model/locks/read.ts';
import type { Namespaced, Pod } from '../model/kubernetes.ts';
import { serviceAccountOf } from '../model/pods.ts';
import type { Finding } from '../model/reasons/index.ts';
import { accountMay, podMayWrite, waysToImpersonate } from '../cluster/client/access.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { LOCKS, pathOf } from '../cluster/client/paths.ts';
import type { Turns } from '../cluster/client/turns.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';

/**
 * `cached` uses remembered access reviews, and sees only enrolled pods. `certain` reviews access anew and looks
 * for rivals among all pods. Every fence, offer and release needs `certain`.
 */
export type Depth = 'cached' | 'certain';

/** How long to remember an answer that rules a release out, since its cause may be mended. */
const REFUSAL_MS = 60_000;
/** The resync asks about impersonation again before its answer is this old, so that a handover need not. */
const IMPERSONATION_MS = 5 * 60_000;

/** A ConfigMap's data is none of our business. */
const ONE_METADATA_ONLY = { Accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };

interface Answer {
  yes: boolean;
  at: number;
}

/** There is one for each leader and lock, so it is kept small. */
interface OfLock {
  podUid: string;
  mayWrite: Partial<Record<LockId['kind'], Answer>>;
  /** An answer stands only for this holder and acquisition. */
  isHalf: Partial<Record<AnnotatedKind, Answer & Pick<Lock, 'holder' | 'acquiredAt'>>>;
}

export class Answers {
  readonly #api: Api;
  readonly #cache: ClusterCache;
  readonly #turns: Turns;
  /** By lock key. */
  readonly #ofLocks = new Map<string, OfLock[]>();
  /** By pod UID. A rollout may bring a new right, so its pods do not inherit their account's answer. */
  readonly #impersonates = new Map<string, Answer & { dueAt: number }>();

  constructor(api: Api, cache: ClusterCache, turns: Turns) {
    this.#api = api;
    this.#cache = cache;
    this.#turns = turns;
    cache.on('pod', ({ metadata: { uid } }) => {
      if (cache.pods.get(uid)) return;
      this.#impersonates.delete(uid);
      for (const [key, all] of this.#ofLocks) {
        const index = all.findIndex(({ podUid }) => podUid === uid);
        if (index >= 0) this.#ofLocks.set(key, all.toSpliced(index, 1));
      }
    });
    cache.on('lock', (before, after) => {
      if (before && !after) this.#ofLocks.delete(lockKey(before));
    });
  }

  /** A grant is kept until a `certain` review. `forPod` is the UID of the pod whose turn it takes. */
  async mayWrite(pod: Pod, lock: LockId, depth: Depth, forPod = pod.metadata.uid): Promise<boolean> {
    const answers = this.#about(pod, lock).mayWrite;
    const known = depth === 'cached' ? answers[lock.kind] : undefined;
    if (known && (known.yes || ageOf(known) < REFUSAL_MS)) return known.yes;
    const yes = await this.#turns.take(forPod, () => podMayWrite(this.#api, pod, lock));
    answers[lock.kind] = { yes, at: monotonicNow() };
    return yes;
  }

  /**
   * Whether the claim's Lease has another half of this kind, which is not watched. An elector writes that half before
   * the Lease, so if there is none once the Lease is held, none comes in that term.
   */
  async hasHalf({ pod }: Claim, lease: Lock, kind: AnnotatedKind): Promise<boolean> {
    const answers = this.#about(pod, lease).isHalf;
    const [known, { holder, acquiredAt }] = [answers[kind], lease];
    const isSameTerm = known?.holder === holder && known.acquiredAt === acquiredAt;
    if (isSameTerm && (!known.yes || ageOf(known) < REFUSAL_MS)) return known.yes;
    const object = await this.#turns.take(pod.metadata.uid, () =>
      this.#api.get<Namespaced>(pathOf(LOCKS[kind], lease), { headers: ONE_METADATA_ONLY }),
    );
    const other = object && readAnnotated(kind, object, Date.now());
    const yes = other !== undefined && isOtherHalf(other, lease);
    answers[kind] = { yes, holder, acquiredAt, at: monotonicNow() };
    return yes;
  }

  /** Undefined only if the pod's account may not impersonate. A failure is not remembered. */
  async impersonation(pod: Pod, depth: Depth): Promise<Finding | undefined> {
    const known = this.#impersonates.get(pod.metadata.uid);
    const isRecent =
      known && (depth === 'cached' ? monotonicNow() < known.dueAt : ageOf(known) < IMPERSONATION_MS);
    try {
      const yes = isRecent ? known.yes : await this.#reviewImpersonation(pod);
      return yes ? { reason: 'may-impersonate' } : undefined;
    } catch (error) {
      return { reason: 'review-failed', detail: (error as Error).message };
    }
  }

  forgetImpersonation(podUid: string): void {
    this.#impersonates.delete(podUid);
  }

  async #reviewImpersonation(pod: Pod): Promise<boolean> {
    const { uid, namespace } = pod.metadata;
    const account = { namespace, name: serviceAccountOf(pod) ?? '' };
    const answers = await Promise.all(
      waysToImpersonate(namespace).map((way) =>
        this.#turns.take(uid, () => accountMay(this.#api, account, way)),
      ),
    ).catch((error: unknown) => {
      this.#impersonates.delete(uid);
      throw error;
    });
    const [yes, at] = [answers.includes(true), monotonicNow()];
    // The random part keeps the reviews of all pods from falling into one resync.
    const dueAt = at + IMPERSONATION_MS * 0.4 * (1 + Math.random());
    if (this.#cache.pods.get(uid)) this.#impersonates.set(uid, { yes, at, dueAt });
    return yes;
  }

  /** Only what the cache holds is remembered, since no watch reports the deletion of anything else. */
  #about({ metadata: { uid } }: Pod, lock: LockId): OfLock {
    const key = lockKey(lock);
    const all = this.#ofLocks.get(key) ?? [];
    const known = all.find(({ podUid }) => podUid === uid);
    if (known) return known;
    const answers = { podUid: uid, mayWrite: {}, isHalf: {} };
    if (this.#cache.pods.get(uid) && this.#cache.locks.election(key).length > 0) {
      this.#ofLocks.set(key, all.concat(answers));
    }
    return answers;
  }
}

function ageOf({ at }: Answer): number {
  return monotonicNow() - at;
}
