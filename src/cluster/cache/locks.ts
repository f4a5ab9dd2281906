import { isDeepStrictEqual } from 'node:util';
import { namesInHolder, namesOfPod } from '../../model/locks/identity.ts';
import { type Election, type Lock, LOCK_KINDS, lockKey, type LockKind } from '../../model/locks/lock.ts';
import { withRenewals } from '../../model/locks/renewals.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { NameIndex } from './name-index.ts';
import { shared } from './shared.ts';
import { monotonicNow } from '../client/clock.ts';

/** Others may hold a lock between two pods that have the same holder string. */
const REMEMBERED_HOLDERS = 8;

/** Every watched lock, enrolled or not, since a pod may be labelled at any time. */
export class LockCache {
  readonly #locks: Record<LockKind, Map<string, Lock>> = {
    Lease: new Map(),
    ConfigMap: new Map(),
    Endpoints: new Map(),
  };
  /** By the names in the holder string, and by the pod UID in the stamp. */
  readonly #byName = new NameIndex();
  readonly #offered = new Set<string>();
  /** By lock key: its last holder strings, each with the UID of the first pod that was stamped with it. */
  readonly #firstUsers = new Map<string, { holder: string; uid: string }[]>();

  lease(key: string): Lock | undefined {
    return this.#locks.Lease.get(key);
  }

  leases(): Lock[] {
    return [...this.#locks.Lease.values()];
  }

  /** The Leases that have an offer's label. */
  offered(): Lock[] {
    return [...this.#offered].flatMap((key) => this.lease(key) ?? []);
  }

  election(key: string): Election {
    return LOCK_KINDS.flatMap((kind) => this.#locks[kind].get(key) ?? []);
  }

  /** The keys of the elections that have the pod's stamp, or whose holder string may be built from its names. */
  keysPointingTo(pod: Pod): string[] {
    return this.keysNaming([pod.metadata.uid, ...namesOfPod(pod).keys()]);
  }

  /** As `keysPointingTo`, by a pod's UID and names alone. */
  keysNaming(names: string[]): string[] {
    return this.#byName.find(names);
  }

  /** The keys of the Leases whose stamp names this pod. The pod need not be known. */
  keysStampedBy(uid: string): string[] {
    return this.#byName.find([uid]).filter((key) => this.lease(key)?.stamp?.writer === uid);
  }

  pointingTo(pod: Pod): Election[] {
    return this.keysPointingTo(pod).map((key) => this.election(key));
  }

  /** Adds to a lock that was just read what the cache knows of its renewals and its earlier holders. */
  observed(lock: Lock): Lock {
    const first = this.#firstUsers.get(lockKey(lock))?.find(({ holder }) => holder === lock.holder)?.uid;
    if (first && lock.stamp?.type === 'pod' && lock.stamp.writer !== first) lock = { ...lock, reused: true };
    return withRenewals(lock, this.#locks[lock.kind].get(lockKey(lock)), monotonicNow());
  }

  /** The cache takes over `after`, and adds to it what `observed` would, so that the watch holds no second copy. */
  accept(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const key = lockKey(lock);
    const names = this.#namesOf(key);
    if (after) this.#locks[lock.kind].set(key, this.#adopt(after));
    else this.#locks[lock.kind].delete(key);
    if (this.lease(key)?.offer) this.#offered.add(key);
    else this.#offered.delete(key);
    this.#noteUser(key);
    this.#byName.move(key, names, this.#namesOf(key));
  }

  #adopt(lock: Lock): Lock {
    const previous = this.#locks[lock.kind].get(lockKey(lock));
    const [namespace, writer] = [shared(lock.namespace), shared(lock.writer)];
    Object.assign(lock, this.observed(lock), { namespace, writer });
    // The indexes hold the earlier version's strings, which would otherwise be kept beside their equals.
    if (previous?.uid === lock.uid) lock.uid = previous.uid;
    if (previous?.holder === lock.holder) lock.holder = previous.holder;
    if (lock.stamp && isDeepStrictEqual(previous?.stamp, lock.stamp)) lock.stamp = previous?.stamp;
    return lock;
  }

  #namesOf(key: string): string[] {
    return this.election(key).flatMap(namesInLock);
  }

  #noteUser(key: string): void {
    const lease = this.lease(key);
    if (!lease) this.#firstUsers.delete(key);
    if (lease?.stamp?.type !== 'pod') return;
    const users = this.#firstUsers.get(key) ?? [];
    if (users.some(({ holder }) => holder === lease.holder)) return;
    const user = { holder: lease.holder, uid: lease.stamp.writer };
    this.#firstUsers.set(key, [...users, user].slice(-REMEMBERED_HOLDERS));
  }
}

/** The pod's UID in the stamp, and the names in the holder string. No pod, host or node has a name with `_`. */
export function namesInLock({ holder, stamp }: Lock): string[] {
  return [...namesInHolder(holder).filter((name) => !name.includes('_')), ...(stamp ? [stamp.writer] : [])];
}
