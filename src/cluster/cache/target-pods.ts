/** Watches the pods that targets select, and changes those watches while the controller runs. */
import type { Logger } from 'pino';
import { type PodQuery, podQueries } from '../../model/enrolment/pod-queries.ts';
import { formatSelector, selects } from '../../model/enrolment/selector.ts';
import { coversNamespace, selectsPod, type Target } from '../../model/enrolment/target.ts';
import type { Pod } from '../../model/kubernetes.ts';
import type { Api } from '../client/api.ts';
import { PODS } from '../client/paths.ts';
import { type AnyReflector, Reflector } from '../client/reflector.ts';
import type { PodCache } from './pods.ts';
import type { SlimPod } from './slim-pod.ts';

interface Watch {
  query: PodQuery;
  reflector: Reflector<Pod, SlimPod>;
  stop: AbortController;
  /** The namespaces in which it has dropped a pod. If a target comes to cover one, only a new list brings that back. */
  skipped: Set<string>;
}

export class TargetPods {
  readonly #api: Api;
  readonly #install: { namespaces: string[] };
  readonly #pods: PodCache;
  readonly #log: Logger;
  readonly #watches = new Set<Watch>();
  /** The newest targets, and the newest whose watches have all listed. */
  #wanted: Target[] = [];
  #synced: { targets: Target[]; watches: Watch[] } = { targets: [], watches: [] };
  #waiting: (() => void)[] = [];

  constructor(api: Api, install: { namespaces: string[] }, pods: PodCache, log: Logger) {
    this.#api = api;
    this.#install = install;
    this.#pods = pods;
    this.#log = log;
  }

  get reflectors(): AnyReflector[] {
    return [...this.#watches].map(({ reflector }) => reflector);
  }

  /**
   * A pod that is no longer selected drops out at once. New pods are enrolled only when every watch has listed, since
   * one may be another's rival. Old watches run until then, so a pod that stays never looks deleted. Resolves when these
   * or later targets are in force.
   */
  follow(targets: Target[]): Promise<void> {
    this.#wanted = targets;
    const watches = podQueries(targets, this.#install).map((query) => this.#find(query) ?? this.#open(query));
    this.#pods.retarget(targets, this.#synced.targets);
    this.#closeAllBut([...watches, ...this.#synced.watches]);
    void Promise.all(watches.map(({ reflector }) => reflector.synced)).then(() => {
      if (this.#wanted !== targets) return;
      this.#synced = { targets, watches };
      this.#pods.retarget(targets);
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
    const reflector = new Reflector<Pod, SlimPod>(
      this.#api,
      {
        resource: PODS,
        namespace,
        selectors: selectors.length === 1 ? { labelSelector: selectors.map(formatSelector).join() } : {},
        project: (pod) => {
          if (!selectors.some((selector) => selects(selector, pod.metadata.labels))) return undefined;
          if (namespace !== undefined || this.#isSelected(pod)) return this.#pods.slim(pod);
          skipped.add(pod.metadata.namespace);
          return undefined;
        },
        onChange: (before, after, last) => {
          // A list that is under way is not aborted.
          if (!stop.signal.aborted) this.#pods.accept(before, after, last);
        },
      },
      this.#log,
    );
    const watch = { query, reflector, stop, skipped };
    this.#watches.add(watch);
    void reflector.run(stop.signal);
    return watch;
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
      for (const pod of watch.reflector.items.values()) this.#pods.accept(pod, undefined);
    }
  }
}
