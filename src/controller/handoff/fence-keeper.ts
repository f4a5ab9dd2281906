import { watches } from '../../core/enrolment/namespaces.ts';
import { API_VERSION, FENCE_NAME } from '../../core/names.ts';
import type { Pod } from '../../core/objects.ts';
import type { FenceEntry } from '../../core/records.ts';
import { unless } from '../../kube/errors.ts';
import { FENCES, pathOf, PODS } from '../../kube/paths.ts';
import type { Context } from '../context.ts';

/** The API server honours a deleted pod's token for 10 s more. */
const LINGER_MS = 30_000;
const POLL_MS = 2000;

/** Creates the Fence, and lifts its entries. It never adds one: they are a record, not derived state. */
export class FenceKeeper {
  readonly #context: Context;
  /** When an uncached read first showed each fenced pod gone. */
  readonly #goneAt = new Map<string, number>();

  constructor(context: Context) {
    this.#context = context;
  }

  async reconcile(): Promise<number | undefined> {
    const { api, cache } = this.#context;
    if (!cache.fence) {
      const fence = { apiVersion: API_VERSION, kind: 'Fence', metadata: { name: FENCE_NAME } };
      await unless([409], api.create(pathOf(FENCES), fence));
      return POLL_MS;
    }
    const entries = new Map(Object.entries(cache.fence.pods ?? {}));
    for (const uid of this.#goneAt.keys()) if (!entries.has(uid)) this.#goneAt.delete(uid);
    for (const [uid, entry] of entries) {
      if (!this.#goneAt.has(uid) && (await this.#isGone(uid, entry))) this.#goneAt.set(uid, Date.now());
    }

    const due = [...this.#goneAt].filter(([, at]) => Date.now() - at >= LINGER_MS);
    if (due.length > 0) {
      const pods = Object.fromEntries(due.map(([uid]) => [uid, null]));
      await api.patch(pathOf(FENCES, { name: FENCE_NAME }), { pods });
    }
    return entries.size > 0 ? POLL_MS : undefined;
  }

  /** Only an uncached read can say so. A pod also leaves the cache when it loses its label. */
  async #isGone(uid: string, { namespace, name }: FenceEntry): Promise<boolean> {
    const { api, cache, config } = this.#context;
    const known = cache.pods.get(uid);
    if ((known && known.goneAt === undefined) || !namespace || !name || !watches(config, namespace))
      return false;
    const pod = await api.get<Pod>(pathOf(PODS, { namespace, name }));
    return pod?.metadata.uid !== uid;
  }
}
