import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import { pathOf, POLICIES, POLICY_BINDINGS } from '../cluster/client/paths.ts';
import { Batches } from './batches.ts';
import { addFinalizers } from './objects.ts';
import { ourFinalizers } from './rules/finalizers.ts';

/** A shim is waiting, and so is the next batch. */
const CALL = { timeoutMs: 2000 };

/** Puts finalizers on one policy and its binding. */
export class Holds {
  readonly #cache: ClusterCache;
  readonly #name: string;
  readonly #batches: Batches<string, void>;

  constructor(api: Api, cache: ClusterCache, name: string) {
    this.#cache = cache;
    this.#name = name;
    this.#batches = new Batches(async (finalizers) => {
      // The policy comes first: see Guard in objects.ts.
      for (const kind of [POLICIES, POLICY_BINDINGS])
        await addFinalizers(api, pathOf(kind, { name }), finalizers, CALL);
    });
  }

  /** The cache may lag here, because a finalizer that has come off is never needed again. */
  async hold(finalizer: string): Promise<void> {
    const { policy, binding } = this.#cache.guard(this.#name);
    if (ourFinalizers(policy).includes(finalizer) && ourFinalizers(binding).includes(finalizer)) return;
    await this.#batches.add(finalizer);
  }
}
