/** The namespaces' LimitRanges, which say how little the init container may ask for. */
import type { Logger } from 'pino';
import type { LimitRangeItem, Namespaced } from '../model/kubernetes.ts';
import type { Api } from '../cluster/client/api.ts';
import { Reflector } from '../cluster/client/reflector.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

interface LimitRange extends Namespaced {
  spec?: { limits?: LimitRangeItem[] };
}

interface Kept {
  namespace: string;
  uid: string;
  limits: LimitRangeItem[];
}

const LIMIT_RANGES = { apiVersion: 'v1', resource: 'limitranges' };

/** A healthy watch is renewed twice in this time, so a longer silence means that the copy may be out of date. */
const STALE_MS = 60_000;

/** Admission never waits for these watches. Until they work, the init container asks for as much as the app does. */
export class LimitRanges {
  readonly #byNamespace = new Map<string, Map<string, LimitRangeItem[]>>();
  readonly #watches = new Map<string | undefined, Reflector<LimitRange, Kept>>();
  readonly #synced = new Set<unknown>();
  readonly #stopped = new AbortController();

  /** No namespaces means all. */
  constructor(api: Api, namespaces: string[], log: Logger) {
    const onChange = (before?: Kept, after?: Kept): void => this.#store(before, after);
    for (const namespace of namespaces.length > 0 ? namespaces : [undefined]) {
      this.#watches.set(
        namespace,
        new Reflector(api, { resource: LIMIT_RANGES, namespace, project, onChange }, log),
      );
    }
  }

  start(): void {
    for (const watch of this.#watches.values()) {
      void watch.synced.then(() => this.#synced.add(watch));
      void watch.run(this.#stopped.signal);
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Undefined while they are not known. */
  in(namespace: string): LimitRangeItem[] | undefined {
    const watch = this.#watches.get(namespace) ?? this.#watches.get(undefined);
    // A watch that is forbidden counts as synced too, with nothing in it.
    if (!watch || watch.setAside || !this.#synced.has(watch)) return undefined;
    if (monotonicNow() - watch.heardAt > STALE_MS) return undefined;
    return [...(this.#byNamespace.get(namespace)?.values() ?? [])].flat();
  }

  #store(before: Kept | undefined, after: Kept | undefined): void {
    const changed = after ?? before;
    if (!changed) return;
    const ranges = this.#byNamespace.get(changed.namespace) ?? new Map<string, LimitRangeItem[]>();
    if (after) ranges.set(after.uid, after.limits);
    else ranges.delete(changed.uid);
    if (ranges.size > 0) this.#byNamespace.set(changed.namespace, ranges);
    else this.#byNamespace.delete(changed.namespace);
  }
}

function project({ metadata: { namespace, uid }, spec }: LimitRange): Kept {
  return { namespace, uid, limits: spec?.limits ?? [] };
}
