import { Gauge, type Registry } from 'prom-client';
import type { Api } from '../../kube/api.ts';
import { ApiError } from '../../kube/errors.ts';

interface Watch {
  namespace: string | undefined;
  setAside: boolean;
}

/**
 * The listed namespaces in which the controller sees all that it watches. In any other it may have pods
 * without their locks, or locks without their pods, and what it last saw there stays in the cache.
 */
export class ReadableNamespaces {
  readonly #watches: () => Watch[];

  constructor(watches: () => Watch[]) {
    this.#watches = watches;
  }

  has(namespace: string): boolean {
    return !this.#watches().some((watch) => watch.setAside && watch.namespace === namespace);
  }

  /**
   * The same API, but it gets no object of a namespace that is not readable. Every fence and release begins with
   * such a read, so none rests on a partial view. A 404 still says that an object is gone, and a list still
   * works, since a rival that it shows can only prevent a release.
   */
  confine(api: Api): Api {
    return api.withReadCheck((path) => {
      const [, namespace] = /\/namespaces\/([^/]+)\/[^/]+\/./.exec(path) ?? [];
      if (namespace === undefined || this.has(namespace)) return;
      throw new ApiError(403, `the namespace ${namespace} is set aside until all its watches are allowed`);
    });
  }

  registerGauge(registry: Registry): void {
    const listed = (): Set<string> => new Set(this.#watches().flatMap(({ namespace }) => namespace ?? []));
    const isReadable = (namespace: string): boolean => this.has(namespace);
    new Gauge({
      name: 'lease_handoff_namespace_readable',
      help: '0 if the controller may not watch a namespace that its settings name, and so frees nothing there.',
      // Prometheus gives the label `namespace` to the scraped pod's own.
      labelNames: ['listed_namespace'],
      registers: [registry],
      collect() {
        this.reset();
        for (const name of listed()) this.set({ listed_namespace: name }, Number(isReadable(name)));
      },
    });
  }
}
