/** Notes when each step of a leader's end is seen, for the history. It makes no API call, and no release depends on it. */
import { advance, type OpenEnding, exitsBetween, type LockChange, progressOf } from './rules/ending.ts';
import { changesHands } from './rules/locks.ts';
import { type Ending, MAX_NAME } from './rules/record.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Election, type Lock, lockKey } from '../model/locks/lock.ts';
import type { Pod } from '../model/kubernetes.ts';
import { isDeleting, isFinished } from '../model/pods.ts';
import type { Holders } from '../holder/holders.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';

/** Bounds the memory that a container in a crash loop can take. */
const KEPT_EXITS = 32;
/** The watch of locks may still bring a pod's last renewal after the other watch has shown its exit. */
const WATCH_LAG_MS = 1000;

export interface Ended {
  ending: Ending;
  claim: Claim;
}

export class Endings {
  readonly #cache: ClusterCache;
  readonly #holders: Pick<Holders, 'presume'>;
  /** The previous state of each enrolled pod. Only changes count, since nobody knows when its first state began. */
  readonly #pods = new Map<string, Pod>();
  /** By the pod's UID. */
  readonly #open = new Map<string, OpenEnding>();
  /** By the key of each lock that awaits its successor. */
  readonly #followed = new Map<string, OpenEnding>();

  constructor(cache: ClusterCache, holders: Pick<Holders, 'presume'>) {
    this.#cache = cache;
    this.#holders = holders;
  }

  onPod(uid: string): void {
    const known = this.#cache.pods.get(uid);
    const before = this.#pods.get(uid);
    if (known) this.#pods.set(uid, known.pod);
    else this.#pods.delete(uid);
    const now = monotonicNow();
    let open = this.#open.get(uid);
    // Nothing more will be heard of a pod that is no longer enrolled.
    if (open && !known) open.goneAt ??= now;
    if (!known || !before) return;

    const { pod, goneAt } = known;
    const exits = exitsBetween(before, pod, now);
    const deleted = isDeleting(pod) && !isDeleting(before);
    if (deleted || exits.length > 0) open = this.#touch(pod);
    if (!open) return;
    Object.assign(open, { pod, goneAt, exits: [...open.exits, ...exits].slice(0, KEPT_EXITS) });
    if (deleted) open.deletedAt = now;
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const [key, change] = [lockKey(lock), { before, after, at: monotonicNow() }];
    if (before?.holder && !this.#followed.has(key) && changesHands(before, after)) {
      const [claim] = this.#claimsTo([before]);
      if (claim) this.#follow(this.#touch(claim.pod), claim);
    }
    const open = this.#followed.get(key);
    if (open) this.#advance(open, key, change);
  }

  onLeader(uid: string): void {
    const open = this.#open.get(uid);
    if (open && this.#cache.leaders.get(uid)?.spec.stop) open.waitEndedAt ??= monotonicNow();
  }

  /** The fence may show before the deletion does, since the two watches keep no order. */
  onFence(): void {
    for (const uid of Object.keys(this.#cache.fence?.pods ?? {})) {
      const pod = this.#pods.get(uid);
      const open = this.#open.get(uid) ?? (pod && !isDeleting(pod) ? this.#touch(pod) : undefined);
      if (open) open.fencedAt ??= monotonicNow();
    }
  }

  /** Returns an ending once it has a successor, and a second time if the old leader exits only after that. */
  collect(): Ended[] {
    const ended: Ended[] = [];
    for (const open of this.#open.values()) {
      this.#followHeld(open);
      const { result, over } = progressOf(open, instant());
      if (result && (over || !open.recorded)) {
        const { claim, taken } = result.term;
        ended.push({ claim, ending: { ...result.ending, successor: taken && this.#nameOf(taken.lock) } });
        open.recorded = true;
      }
      if (over) this.#close(open);
    }
    return ended;
  }

  #touch(pod: Pod): OpenEnding {
    const { uid } = pod.metadata;
    const open: OpenEnding = this.#open.get(uid) ?? { pod, changedAt: 0, exits: [], terms: new Map() };
    open.changedAt = monotonicNow();
    this.#open.set(uid, open);
    return open;
  }

  #follow(open: OpenEnding, claim: Claim): void {
    const [held] = claim.locks;
    open.terms.set(lockKey(held), { claim, held });
    this.#followed.set(lockKey(held), open);
  }

  /** The cache forgets a pod sooner than a long lease expires, so its locks are looked up while it is known. */
  #followHeld(open: OpenEnding): void {
    const { locks } = this.#cache;
    for (const key of locks.keysPointingTo(open.pod)) {
      if (open.terms.has(key) || this.#followed.has(key)) continue;
      const claims = this.#claimsTo(locks.election(key));
      const claim = claims.find(({ pod }) => pod.metadata.uid === open.pod.metadata.uid);
      if (claim) this.#follow(open, claim);
    }
  }

  #advance(open: OpenEnding, key: string, change: LockChange): void {
    const term = open.terms.get(key);
    if (!term) return;
    const { before, after, at } = change;
    if (before?.offer === 'open' && after?.offer !== 'open') open.waitEndedAt ??= at;
    const exitedAt = open.exits.at(-1)?.seenAt ?? Infinity;
    const next = advance(term, change, isFinished(open.pod) && at > exitedAt + WATCH_LAG_MS);
    open.terms.set(key, next);
    if (next.taken) this.#followed.delete(key);
  }

  #close(open: OpenEnding): void {
    this.#open.delete(open.pod.metadata.uid);
    for (const key of open.terms.keys()) if (this.#followed.get(key) === open) this.#followed.delete(key);
  }

  /** A StatefulSet's new pod has the old one's name, which forbids a release. The history still credits the old pod. */
  #claimsTo(election: Election): Claim[] {
    return this.#holders
      .presume(election)
      .claims.filter(({ uniqueness, refusals }) =>
        refusals.every(({ reason }) => reason === 'rival-pod' && uniqueness === 'stable'),
      );
  }

  #nameOf(taken: Lock): string {
    return this.#claimsTo([taken])[0]?.pod.metadata.name ?? taken.holder.slice(0, MAX_NAME);
  }
}
