import { formatLock, type LockId } from '../objects/locks/lock.ts';
import type { Pod } from '../objects/kubernetes.ts';
import { podMayWrite } from '../kube/access.ts';
import type { Api } from '../kube/api.ts';

/** Rights may be granted later. A grant is never asked for again until something depends on it. */
const DENIAL_MS = 60_000;

/** Access reviews, remembered so that a renewal costs no call. */
export class Rights {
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

  async mayWrite(pod: Pod, lock: LockId, depth: 'cached' | 'certain'): Promise<boolean> {
    const { uid } = pod.metadata;
    const answers = this.#answers.get(uid) ?? new Map<string, { allowed: boolean; at: number }>();
    // Nothing would make it forget a pod that is not enrolled.
    if (this.#isEnrolled(uid)) this.#answers.set(uid, answers);
    const known = depth === 'cached' ? answers.get(formatLock(lock)) : undefined;
    if (known && (known.allowed || Date.now() - known.at < DENIAL_MS)) return known.allowed;
    const allowed = await podMayWrite(this.#api, pod, lock);
    answers.set(formatLock(lock), { allowed, at: Date.now() });
    return allowed;
  }
}
