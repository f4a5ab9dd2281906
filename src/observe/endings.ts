/** Notes when each step of a leader's end is seen, for the history. It makes no API call, and no release depends on it. */
import {
  endedBefore,
  exitsBetween,
  mayYetEnd,
  type OpenEnding,
  progressOf,
  type Start,
  startsOf,
} from './rules/ending.ts';
import { changesHands } from './rules/locks.ts';
import { type Ending, MAX_NAME } from './rules/record.ts';
import { advance, type LockChange, skipsALease, type Term } from './rules/term.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Election, type Lock, lockKey } from '../model/locks/lock.ts';
import type { Pod } from '../model/kubernetes.ts';
import { isDeleting, isFinished } from '../model/pods.ts';
import type { Instant } from '../model/time.ts';
import type { Holders } from '../holder/holders.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';

/** Bounds the memory that a container in a crash loop can take. */
const KEPT_EXITS = 32;
/** The watch of locks may still bring a pod's last renewal after the other watch has shown its exit. */
const WATCH_LAG_MS = 1000;
/** How long a watch that has opened again may take to bring what it missed. */
const CATCH_UP_MS = 2000;

interface Open extends OpenEnding {
  /** The keys of the locks that have had a term already. A holder string that recurs must not bring the same one back. */
  keys: Set<string>;
  /** By the id of each ending that has been recorded, though more may be learnt of it. */
  recorded: Map<string, 'vacant' | 'taken'>;
}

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
  readonly #open = new Map<string, Open>();
  /** By the key of each lock that awaits its successor. */
  readonly #followed = new Map<string, { open: Open; term: Term }>();
  readonly #isAwaited: (lock: Lock) => boolean;

  constructor(cache: ClusterCache, holders: Pick<Holders, 'presume'>, isAwaited: (lock: Lock) => boolean) {
    this.#isAwaited = isAwaited;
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
    // After a broken watch a pod can be gone with no deletion seen.
    if (deleted || exits.length > 0 || goneAt !== undefined) open = this.#touch(pod);
    if (!open) return;
    Object.assign(open, { pod, goneAt, exits: [...open.exits, ...exits].slice(-KEPT_EXITS) });
    if (deleted) open.deletedAt = now;
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const key = lockKey(lock);
    if (before?.holder && !this.#followed.has(key)) this.#followMoved(before, after);
    const followed = this.#followed.get(key);
    if (!followed) return;
    const seen = { ...instant(), liveFrom: (this.#cache.contactSince ?? Infinity) + CATCH_UP_MS };
    this.#advance(followed.open, followed.term, { before, after, seen });
    if (followed.term.taken) this.#followed.delete(key);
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

  /** Returns an ending once it has a successor or none has come, and again if a successor or the exit comes after that. */
  collect(): Ended[] {
    return [...this.#open.values()].flatMap((open) => {
      this.#followHeld(open);
      const now = instant();
      const starts = startsOf(open, now.monotonic);
      if (starts.length === 0 && !mayYetEnd(open, now.monotonic)) this.#close(open);
      return starts.flatMap((start) => this.#collect(open, start, now) ?? []);
    });
  }

  #collect(open: Open, start: Start, now: Instant): Ended | undefined {
    const isAwaited = (): boolean => start.terms.some(({ held, taken }) => !taken && this.#isAwaited(held));
    const { result, over } = progressOf(open, start, now, isAwaited);
    if (over) this.#drop(open, start.terms);
    if (!result) return undefined;
    const { claim, taken } = result.term;
    const state = taken ? 'taken' : 'vacant';
    if (!over && open.recorded.get(start.id) === state) return undefined;
    if (over) open.recorded.delete(start.id);
    else open.recorded.set(start.id, state);
    return { claim, ending: { ...result.ending, successor: taken && this.#nameOf(taken.lock) } };
  }

  #touch(pod: Pod): Open {
    const { uid } = pod.metadata;
    const open: Open = this.#open.get(uid) ?? {
      pod,
      changedAt: 0,
      exits: [],
      terms: [],
      keys: new Set(),
      recorded: new Map(),
    };
    open.changedAt = monotonicNow();
    this.#open.set(uid, open);
    return open;
  }

  #follow(open: Open, claim: Claim): void {
    const term = { claim, held: claim.locks[0] };
    open.terms.push(term);
    open.keys.add(lockKey(term.held));
    this.#followed.set(lockKey(term.held), { open, term });
  }

  /** The cache forgets a pod sooner than a long lease expires, so its locks are looked up while it is known. */
  #followHeld(open: Open): void {
    const { locks } = this.#cache;
    for (const key of locks.keysPointingTo(open.pod)) {
      if (open.keys.has(key) || this.#followed.has(key)) continue;
      const claims = this.#claimsTo(locks.election(key));
      const claim = claims.find(({ pod }) => pod.metadata.uid === open.pod.metadata.uid);
      if (claim) this.#follow(open, claim);
    }
  }

  #followMoved(before: Lock, after: Lock | undefined): void {
    if (!changesHands(before, after) && !skipsALease(before, after)) return;
    const [claim] = this.#claimsTo([before]);
    if (claim) this.#follow(this.#touch(claim.pod), claim);
  }

  #advance(open: Open, term: Term, change: LockChange): void {
    const { before, after, seen } = change;
    if (before?.offer === 'open' && after?.offer !== 'open') open.waitEndedAt ??= seen.monotonic;
    const exitedAt = open.exits.at(-1)?.seenAt ?? Infinity;
    const podIsOver = isFinished(open.pod) && seen.monotonic > exitedAt + WATCH_LAG_MS;
    Object.assign(term, advance(term, change, podIsOver || endedBefore(open.pod, term, after?.renewedAt)));
  }

  #drop(open: Open, terms: Term[]): void {
    const dropped = new Set(terms);
    open.terms = open.terms.filter((term) => !dropped.has(term));
    for (const term of terms) {
      const key = lockKey(term.held);
      if (this.#followed.get(key)?.term === term) this.#followed.delete(key);
      if (term.taken && changesHands(term.held, term.taken.lock)) open.keys.delete(key);
    }
  }

  #close(open: Open): void {
    this.#open.delete(open.pod.metadata.uid);
    this.#drop(open, open.terms);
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
