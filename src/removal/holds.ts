import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import { pathOf, POLICIES, POLICY_BINDINGS } from '../cluster/client/paths.ts';
import { addFinalizers } from './objects.ts';
import { finalizerOf, podsOn } from './rules/finalizers.ts';

/** A shim is waiting, and so is the next batch. */
const CALL = { timeoutMs: 2000 };

interface Batch {
  uids: Set<string>;
  written: Promise<void>;
}

/** Puts pods' finalizers on one policy and its binding, one batch at a time, each with all who asked meanwhile. */
export class Holds {
  readonly #api: Api;
  readonly #cache: ClusterCache;
  readonly #name: string;
  #current: Batch | undefined;
  #next: Batch | undefined;

  constructor(api: Api, cache: ClusterCache, name: string) {
    this.#api = api;
    this.#cache = cache;
    this.#name = name;
  }

  /** Once this has resolved, both stay in force until the pod is over, even if they are deleted. */
  async hold(uid: string): Promise<void> {
    const { policy, binding } = this.#cache.guard(this.#name);
    if (podsOn(policy).includes(uid) && podsOn(binding).includes(uid)) return;
    if (this.#current?.uids.has(uid)) return this.#current.written;
    this.#next ??= this.#plan();
    this.#next.uids.add(uid);
    return this.#next.written;
  }

  #plan(): Batch {
    const uids = new Set<string>();
    const write = async (): Promise<void> => {
      await Promise.allSettled([this.#current?.written, nextTurn()]);
      [this.#current, this.#next] = [this.#next, undefined];
      try {
        // The policy comes first: see Guard in objects.ts.
        for (const kind of [POLICIES, POLICY_BINDINGS])
          await addFinalizers(
            this.#api,
            pathOf(kind, { name: this.#name }),
            [...uids].map(finalizerOf),
            CALL,
          );
      } finally {
        this.#current = undefined;
      }
    };
    return { uids, written: write() };
  }
}
