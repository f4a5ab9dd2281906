/** The labels of the namespaces that the install covers. They are watched only while a target has a `namespaceSelector`. */
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { NamespaceLabels } from './rules/target.ts';
import type { Stored, StringMap } from '../objects/kubernetes.ts';
import { type Api, METADATA_ONLY } from '../kube/api.ts';
import { NAMESPACES } from '../kube/paths.ts';
import { Reflector } from '../kube/reflector.ts';

type Labelled = [name: string, labels: StringMap | undefined];

export class NamespaceWatch {
  readonly reflectors: Reflector<Stored, Labelled>[];
  /** It waits for the right to list them, which may come after the target. */
  readonly synced: Promise<void>;
  readonly #stop = new AbortController();
  #isSynced = false;

  /** No names means all. RBAC can limit a watch to a name only if the watch selects that name. */
  constructor(api: Api, names: string[], log: Logger, onChange: () => void) {
    const changed = (): void => {
      if (this.#isSynced && !this.#stop.signal.aborted) onChange();
    };
    const fieldSelectors = names.length > 0 ? names.map((name) => `metadata.name=${name}`) : [undefined];
    this.reflectors = [...new Set(fieldSelectors)].map(
      (fieldSelector) =>
        new Reflector<Stored, Labelled>(
          api,
          {
            resource: NAMESPACES,
            selectors: { fieldSelector },
            listHeaders: METADATA_ONLY,
            project: ({ metadata }) => [metadata.name, metadata.labels],
            onChange(before, after) {
              if (!isDeepStrictEqual(before, after)) changed();
            },
          },
          log,
        ),
    );
    for (const reflector of this.reflectors) void reflector.run(this.#stop.signal);
    this.synced = Promise.all(this.reflectors.map(({ synced }) => synced)).then(() => {
      this.#isSynced = true;
      changed();
    });
  }

  /** Undefined until all are known. */
  get labels(): NamespaceLabels | undefined {
    return this.#isSynced ? new Map(this.reflectors.flatMap(({ items }) => [...items.values()])) : undefined;
  }

  stop(): void {
    this.#stop.abort();
  }
}
