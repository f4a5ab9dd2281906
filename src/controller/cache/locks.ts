import type { Election } from '../../core/holder/claim.ts';
import { namesInHolder, namesOfPod } from '../../core/holder/identity.ts';
import { type Lock, lockKey, type LockKind } from '../../core/locks/lock.ts';
import type { Pod } from '../../core/objects.ts';
import { NameIndex } from './name-index.ts';

/** Every watched lock, enrolled or not, since a pod may be labelled at any time. */
export class LockCache {
  readonly #locks: Record<LockKind, Map<string, Lock>> = { Lease: new Map(), ConfigMap: new Map() };
  readonly #byName = new NameIndex();

  lease(key: string): Lock | undefined {
    return this.#locks.Lease.get(key);
  }

  election(key: string): Election {
    return [this.#locks.Lease.get(key), this.#locks.ConfigMap.get(key)].filter((lock) => lock !== undefined);
  }

  /** The elections whose holder string could have been built from one of the pod's names. */
  namingPod(pod: Pod): Election[] {
    return this.#byName.find(namesOfPod(pod).keys()).map((key) => this.election(key));
  }

  marked(): Lock[] {
    return [...this.#locks.Lease.values()].filter((lock) => lock.mark !== undefined);
  }

  accept(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const key = lockKey(lock);
    if (after) this.#locks[lock.kind].set(key, after);
    else this.#locks[lock.kind].delete(key);
    if (before?.holder === after?.holder) return;
    const names = this.election(key).flatMap(({ holder }) => namesInHolder(holder));
    this.#byName.set(key, names);
  }
}
