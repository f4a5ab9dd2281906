import { namesInHolder, namesOfPod } from '../../model/locks/identity.ts';
import { type Election, type Lock, LOCK_KINDS, lockKey, type LockKind } from '../../model/locks/lock.ts';
import { withRenewals } from '../../model/locks/renewals.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { NameIndex } from './name-index.ts';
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
  /** By lock key, and then by holder string: the UID of the first pod that was stamped with it. */
  readonly #firstUsers = new Map<string, Map<string, string>>();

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
    return this.#byName.find([pod.metadata.uid, ...namesOfPod(pod).keys()]);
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
    const first = this.#firstUsers.get(lockKey(lock))?.get(lock.holder);
    if (first && lock.stamp?.type === 'pod' && lock.stamp.writer !== first) lock = { ...lock, reused: true };
    return withRenewals(lock, this.#locks[lock.kind].get(lockKey(lock)), monotonicNow());
  }

  accept(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const key = lockKey(lock);
    if (after) this.#locks[lock.kind].set(key, this.observed(after));
    else this.#locks[lock.kind].delete(key);
    if (this.lease(key)?.offer) this.#offered.add(key);
    else this.#offered.delete(key);
    this.#noteUser(key);
    if (before?.holder === after?.holder && before?.stamp?.writer === after?.stamp?.writer) return;
    const names = this.election(key).flatMap(({ holder, stamp }) => [
      ...namesInHolder(holder),
      ...(stamp ? [stamp.writer] : []),
    ]);
    this.#byName.set(key, names);
  }

  #noteUser(key: string): void {
    const lease = this.lease(key);
    if (!lease) this.#firstUsers.delete(key);
    if (lease?.stamp?.type !== 'pod') return;
    const users = this.#firstUsers.get(key) ?? new Map<string, string>();
    if (users.has(lease.holder)) return;
    users.set(lease.holder, lease.stamp.writer);
    this.#firstUsers.set(key, new Map([...users].slice(-REMEMBERED_HOLDERS)));
  }
}
