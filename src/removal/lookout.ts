import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { pathOf, PODS } from '../cluster/client/paths.ts';
import type { Pod } from '../model/kubernetes.ts';
import { FENCE_OUTLIVES_POD_MS } from '../model/timings.ts';

export interface PodName {
  namespace?: string;
  name?: string;
}

/** Looks for pods by uncached reads, because a pod also leaves the cache when it loses its label. */
export class Lookout {
  readonly #api: Api;
  /** `wasRead` is false while nothing has given the pod's name. A UID never comes back, so one read is enough. */
  readonly #missing = new Map<string, { since: number; wasRead: boolean }>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** A pod that is not found, or has no name, is `missing` for 30 s and then `gone`. It throws if the read fails. */
  async find(uid: string, { namespace, name }: PodName): Promise<Pod | 'missing' | 'gone'> {
    if (name && !this.#missing.get(uid)?.wasRead) {
      this.#missing.delete(uid);
      const pod = await this.#api.get<Pod>(pathOf(PODS, { namespace, name }));
      if (pod?.metadata.uid === uid) return pod;
    }
    const missing = this.#missing.get(uid) ?? { since: monotonicNow(), wasRead: Boolean(name) };
    this.#missing.set(uid, missing);
    return monotonicNow() - missing.since < FENCE_OUTLIVES_POD_MS ? 'missing' : 'gone';
  }

  forgetAllBut(uids: string[]): void {
    for (const uid of this.#missing.keys()) if (!uids.includes(uid)) this.#missing.delete(uid);
  }
}
