import type { Registry } from 'prom-client';
import type { Api } from '../client/api.ts';
import { ApiError } from '../client/errors.ts';
import { gauge } from '../gauge.ts';

interface Watch {
  namespace: string | undefined;
  setAside: boolean;
}

/**
 * The namespaces in which no watch is forbidden. In any other, which is called set aside, the cache may hold pods
 * without their locks, locks without their pods, or objects that are long gone.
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
   * The same API, but a GET of an object in a namespace that is set aside fails. Every fence and release begins with
   * such a read, so none rests on a partial view. A 404 still passes, and so does a list, since a rival in it can only
   * prevent a release.
   */
  confine(api: Api): Api {
    return api.withReadCheck((path) => {
      const [, namespace] = /\/namespaces\/([^/]+)\/[^/]+\/./.exec(path) ?? [];
      if (namespace === undefined || this.has(namespace)) return;
      throw new ApiError(403, `the namespace ${namespace} is set aside until all its watches are allowed`);
    });
  }

  registerGauge(registry: Registry): void {
    const options = {
      name: 'lease_handoff_namespace_readable',
      help: '0 if the controller may not watch a namespace that its settings name, and so frees nothing there.',
      // Prometheus would overwrite a label called `namespace` with that of the scraped pod.
      labelNames: ['listed_namespace'] as const,
    };
    const listed = (): Set<string> => new Set(this.#watches().flatMap(({ namespace }) => namespace ?? []));
    gauge(registry, options, () => [...listed()].map((name) => [{ listed_namespace: name }, this.has(name)]));
  }
}
