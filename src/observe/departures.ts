/** Notes when each step of a leader's end is seen, for the history. It makes no API call, and no release depends on it. */
import {
  advance,
  changesHands,
  type Departure,
  exitsBetween,
  type LockChange,
  progressOf,
} from './rules/departure.ts';
import type { Ending } from './rules/record.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Election, type Lock, lockKey } from '../model/locks/lock.ts';
import type { Pod } from '../model/kubernetes.ts';
import { isDeleting, isFinished } from '../model/pods.ts';
import type { Context } from '../controller/context.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';

/** Bounds the memory that a container in a crash loop can take. */
const KEPT_EXITS = 32;
/** The watch of locks may still bring a pod's last renewal after the other watch has shown its exit. */
const WATCH_LAG_MS = 1000;
/** A holder string can be of any length. */
const MAX_NAME = 253;

export interface Ended {
  ending: Ending;
  claim: Claim;
}

export class Departures {
  readonly #context: Pick<Context, 'cache' | 'holders'>;
  /** The previous state of each enrolled pod. Only changes count, since nobody knows when its first state began. */
  readonly #pods = new Map<string, Pod>();
  /** By the pod's UID. */
  readonly #open = new Map<string, Departure>();
  /** By the key of each lock that awaits its successor. */
  readonly #followed = new Map<string, Departure>();
  readonly #reported = new WeakSet<Departure>();

  constructor(context: Pick<Context, 'cache' | 'holders'>) {
    this.#context = context;
  }

  onPod(uid: string): void {
    const known = this.#context.cache.pods.get(uid);
    const before = this.#pods.get(uid);
    if (known) this.#pods.set(uid, known.pod);
    else this.#pods.delete(uid);
    const [open, now] = [this.#open.get(uid), monotonicNow()];
    // Nothing more will be heard of a pod that is no longer enrolled.
    if (open && !known) open.goneAt ??= now;
    if (!known || !before) return;

    const { pod, goneAt } = known;
    const exits = exitsBetween(before, pod, now);
    const deleted = isDeleting(pod) && !isDeleting(before);
    const departure = deleted || exits.length > 0 ? this.#touch(pod) : open;
    if (!departure) return;
    Object.assign(departure, { pod, goneAt, exits: [...departure.exits, ...exits].slice(0, KEPT_EXITS) });
    if (deleted) departure.deletedAt = now;
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const [key, change] = [lockKey(lock), { before, after, at: monotonicNow() }];
    if (before?.holder && !this.#followed.has(key) && changesHands(change)) {
      const [claim] = this.#claimsTo([before]);
      if (claim) this.#follow(this.#touch(claim.pod), claim);
    }
    const departure = this.#followed.get(key);
    if (departure) this.#advance(departure, key, change);
  }

  onLeader(uid: string): void {
    const departure = this.#open.get(uid);
    if (departure && this.#context.cache.leaders.get(uid)?.spec.stop)
      departure.waitEndedAt ??= monotonicNow();
  }

  onFence(): void {
    const fenced = this.#context.cache.fence?.pods ?? {};
    for (const [uid, departure] of this.#open) if (fenced[uid]) departure.fencedAt ??= monotonicNow();
  }

  /** Returns an ending once it has a successor, and a second time if the old leader exits only after that. */
  collect(): Ended[] {
    const ended: Ended[] = [];
    for (const departure of this.#open.values()) {
      this.#followHeld(departure);
      const { result, over } = progressOf(departure, instant());
      if (result && (over || !this.#reported.has(departure))) {
        const { claim, taken } = result.term;
        ended.push({ claim, ending: { ...result.ending, successor: taken && this.#nameOf(taken.lock) } });
        this.#reported.add(departure);
      }
      if (over) this.#close(departure);
    }
    return ended;
  }

  #touch(pod: Pod): Departure {
    const { uid } = pod.metadata;
    const departure: Departure = this.#open.get(uid) ?? { pod, changedAt: 0, exits: [], terms: new Map() };
    departure.changedAt = monotonicNow();
    this.#open.set(uid, departure);
    return departure;
  }

  #follow(departure: Departure, claim: Claim): void {
    const [held] = claim.locks;
    departure.terms.set(lockKey(held), { claim, held });
    this.#followed.set(lockKey(held), departure);
  }

  /** The cache forgets a pod sooner than a long lease expires, so its locks are looked up while it is known. */
  #followHeld(departure: Departure): void {
    const { locks } = this.#context.cache;
    for (const key of locks.keysPointingTo(departure.pod)) {
      if (departure.terms.has(key) || this.#followed.has(key)) continue;
      const claims = this.#claimsTo(locks.election(key));
      const claim = claims.find(({ pod }) => pod.metadata.uid === departure.pod.metadata.uid);
      if (claim) this.#follow(departure, claim);
    }
  }

  #advance(departure: Departure, key: string, change: LockChange): void {
    const term = departure.terms.get(key);
    if (!term) return;
    const { before, after, at } = change;
    if (before?.offer === 'open' && after?.offer !== 'open') departure.waitEndedAt ??= at;
    const exitedAt = departure.exits.at(-1)?.seenAt ?? Infinity;
    const next = advance(term, change, isFinished(departure.pod) && at > exitedAt + WATCH_LAG_MS);
    departure.terms.set(key, next);
    if (next.taken) this.#followed.delete(key);
  }

  #close(departure: Departure): void {
    this.#open.delete(departure.pod.metadata.uid);
    for (const key of departure.terms.keys())
      if (this.#followed.get(key) === departure) this.#followed.delete(key);
  }

  /** A StatefulSet's new pod has the old one's name, which forbids a release. The history still credits the old pod. */
  #claimsTo(election: Election): Claim[] {
    return this.#context.holders
      .presume(election)
      .claims.filter(({ uniqueness, refusals }) =>
        refusals.every(({ reason }) => reason === 'rival-pod' && uniqueness === 'stable'),
      );
  }

  #nameOf(taken: Lock): string {
    return this.#claimsTo([taken])[0]?.pod.metadata.name ?? taken.holder.slice(0, MAX_NAME);
  }
}
