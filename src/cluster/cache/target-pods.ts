/** Watches the pods that targets select, and changes those watches while the controller runs. */
import type { Logger } from 'pino';
import { callsWebhookIn, type Config } from '../../model/config/schema.ts';
import { type PodQuery, podQueries } from '../../model/enrolment/pod-queries.ts';
import { formatSelector, requiresLabel, selects } from '../../model/enrolment/selector.ts';
import { coversNamespace, selectsPod, type Target } from '../../model/enrolment/target.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { ELECTION_LABEL } from '../../model/names.ts';
import type { Api } from '../client/api.ts';
import { PODS } from '../client/paths.ts';
import { type AnyReflector, Reflector, type Source } from '../client/reflector.ts';
import type { LockCache } from './locks.ts';
import type { PodCache } from './pods.ts';
import type { SlimPod } from './slim-pod.ts';
import { SparsePods } from './sparse-pods.ts';

interface Parts {
  api: Api;
  config: Config;
  log: Logger;
  pods: PodCache;
  locks: LockCache;
}

type Scope = Pick<Source<Pod, unknown>, 'namespace' | 'selectors'>;

interface PodSource {
  reflector: AnyReflector;
  /** The pods that the cache has from it. */
  readonly cached: SlimPod[];
  run(stop: AbortSignal): void;
}

interface Watch {
  query: PodQuery;
  source: PodSource;
  stop: AbortController;
  /** The namespaces in which it has dropped a pod. If a target comes to cover one, only a new list brings that back. */
  skipped: Set<string>;
}

export class TargetPods {
  readonly #parts: Parts;
  readonly #watches = new Set<Watch>();
  /** The newest targets, and the newest whose watches have all listed. */
  #wanted: Target[] = [];
  #synced: { targets: Target[]; watches: Watch[] } = { targets: [], watches: [] };
  #waiting: (() => void)[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get reflectors(): AnyReflector[] {
    return [...this.#watches].map(({ source }) => source.reflector);
  }

  /** The watches that pass on only the pods that locks point to. */
  get sparse(): SparsePods[] {
    return [...this.#watches].flatMap(({ source }) => (source instanceof SparsePods ? source : []));
  }

  /**
   * A pod that is no longer selected drops out at once. New pods are enrolled only when every watch has listed, since
   * one may be another's rival. Old watches run until then, so a pod that stays never looks deleted. Resolves when these
   * or later targets are in force.
   */
  follow(targets: Target[]): Promise<void> {
    this.#wanted = targets;
    const watches = podQueries(targets, this.#parts.config).map(
      (query) => this.#find(query) ?? this.#open(query),
    );
    this.#parts.pods.retarget(targets, this.#synced.targets);
    this.#closeAllBut([...watches, ...this.#synced.watches]);
    void Promise.all(watches.map(({ source }) => source.reflector.synced)).then(() => {
      if (this.#wanted !== targets) return;
      this.#synced = { targets, watches };
      this.#parts.pods.retarget(targets);
      this.#closeAllBut(watches);
      for (const resolve of this.#waiting.splice(0)) resolve();
    });
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  stop(): void {
    for (const { stop } of this.#watches) stop.abort();
  }

  #find({ key, selectors }: PodQuery): Watch | undefined {
    const texts = selectors.map(formatSelector);
    const served = this.#wanted.filter(({ selector }) => texts.includes(formatSelector(selector)));
    const isMissed = (namespace: string): boolean => served.some((t) => coversNamespace(t, namespace));
    return [...this.#watches].find(({ query, skipped }) => query.key === key && ![...skipped].some(isMissed));
  }

  #open(query: PodQuery): Watch {
    const { namespace, selectors } = query;
    const [stop, skipped] = [new AbortController(), new Set<string>()];
    const shows = (pod: Pod): boolean => {
      if (!selectors.some((selector) => selects(selector, pod.metadata.labels))) return false;
      if (namespace !== undefined || this.#isSelected(pod)) return true;
      skipped.add(pod.metadata.namespace);
      return false;
    };
    const labelSelector = selectors.length === 1 ? selectors.map(formatSelector).join() : undefined;
    const scope = { namespace, selectors: { labelSelector } };
    const source = query.isSparse ? this.#openSparse(query, scope, shows) : this.#openWhole(scope, shows);
    const watch = { query, source, stop, skipped };
    this.#watches.add(watch);
    source.run(stop.signal);
    return watch;
  }

  #openWhole(scope: Scope, shows: (pod: Pod) => boolean): PodSource {
    const { api, log, pods } = this.#parts;
    let stop: AbortSignal | undefined;
    const reflector = new Reflector<Pod, SlimPod>(
      api,
      {
        ...scope,
        resource: PODS,
        project: (pod) => (shows(pod) ? pods.slim(pod) : undefined),
        onChange: (before, after, last) => {
          // A list that is under way is not aborted.
          if (!stop?.aborted) pods.accept(before, after, last);
        },
      },
      log,
    );
    return {
      reflector,
      run(signal) {
        stop = signal;
        void reflector.run(signal);
      },
      get cached() {
        return [...reflector.items.values()];
      },
    };
  }

  #openSparse({ selectors }: PodQuery, scope: Scope, shows: (pod: Pod) => boolean): PodSource {
    const narrow = selectors.filter(requiresLabel);
    const isPinned = (pod: Pod): boolean =>
      pod.metadata.labels?.[ELECTION_LABEL] !== undefined ||
      narrow.some((selector) => selects(selector, pod.metadata.labels));
    const isStamped = (namespace: string): boolean =>
      callsWebhookIn(this.#parts.config, namespace) &&
      this.#wanted.some(
        (t) => !requiresLabel(t.selector) && t.settings.mode !== 'observe' && coversNamespace(t, namespace),
      );
    return new SparsePods({ ...this.#parts, shows, isPinned, isStamped }, scope);
  }

  /** Ignores the annotation of a mirror pod. Dropping that pod would mark its namespace as skipped, and force new lists. */
  #isSelected({ metadata: { namespace, labels }, spec }: Pod): boolean {
    const pod = { metadata: { namespace, labels }, spec };
    return [this.#wanted, this.#synced.targets].some((list) => list.some((t) => selectsPod(t, pod)));
  }

  #closeAllBut(kept: Watch[]): void {
    for (const watch of this.#watches) {
      if (kept.includes(watch)) continue;
      this.#watches.delete(watch);
      watch.stop.abort();
      for (const pod of watch.source.cached) this.#parts.pods.accept(pod, undefined);
    }
  }
}
