import type { Claim } from '../../core/holder/claim.ts';
import { formatLock, type LockId } from '../../core/locks/lock.ts';
import type { Pod } from '../../core/objects.ts';
import { podMayWrite } from '../../kube/access.ts';
import type { Api } from '../../kube/api.ts';

/** Rights may be granted later. A grant is never asked for again until something depends on it. */
const DENIAL_MS = 60_000;

/** Access reviews, remembered so that a renewal costs no call. */
export class Rights {
  readonly #api: Api;
  readonly #answers = new Map<string, Map<string, { allowed: boolean; at: number }>>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Whether the claimant's service account may write every half of the lock. */
  async cover({ pod, locks }: Claim, from: 'cache' | 'server'): Promise<boolean> {
    const answers = await Promise.all(locks.map((lock) => this.mayWrite(pod, lock, from)));
    return answers.every(Boolean);
  }

  forget(podUid: string): void {
    this.#answers.delete(podUid);
  }

  async mayWrite(pod: Pod, lock: LockId, from: 'cache' | 'server'): Promise<boolean> {
    const { uid } = pod.metadata;
    const answers = this.#answers.get(uid) ?? new Map<string, { allowed: boolean; at: number }>();
    this.#answers.set(uid, answers);
    const known = from === 'cache' ? answers.get(formatLock(lock)) : undefined;
    if (known && (known.allowed || Date.now() - known.at < DENIAL_MS)) return known.allowed;
    const allowed = await podMayWrite(this.#api, pod, lock);
    answers.set(formatLock(lock), { allowed, at: Date.now() });
    return allowed;
  }
}
