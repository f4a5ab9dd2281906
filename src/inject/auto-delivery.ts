/** `shim.delivery: auto`: an image volume where the whole cluster is known to mount one, and else the init container. */
import type { Api } from '../cluster/client/api.ts';
import { NODES, pathOf } from '../cluster/client/paths.ts';
import { Queue } from '../cluster/queue.ts';
import type { Delivery } from '../model/config/shim.ts';
import type { PodTemplate } from '../model/kubernetes.ts';
import type { Parts } from './parts.ts';
import { isOnByDefault, mountsImages, type NodeVersions } from './rules/image-volumes.ts';
import { cachedOutcome } from './rules/outcome.ts';

/** A pod that meets an older node meanwhile is stuck, and its workload steps down. */
const SURVEY_MS = 5 * 60_000;

interface Table {
  columnDefinitions?: { name: string }[];
  rows?: { cells: string[] }[];
}

/** It asks for what `kubectl get nodes -o wide` shows, since whole Nodes are a hundred times as large. */
export async function linuxNodes(api: Api): Promise<NodeVersions[]> {
  const headers = { Accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' };
  const query = { labelSelector: 'kubernetes.io/os!=windows', includeObject: 'None' };
  const nodes: NodeVersions[] = [];
  for await (const page of api.pages(pathOf(NODES), { headers, query })) {
    const { columnDefinitions = [], rows } = page as Table;
    for (const { cells } of rows ?? []) {
      const cell = (title: string): string =>
        cells[columnDefinitions.findIndex(({ name }) => name === title)] ?? '';
      nodes.push({ name: cell('Name'), kubelet: cell('Version'), runtime: cell('Container-Runtime') });
    }
  }
  return nodes;
}

export async function surveyDelivery(api: Api): Promise<Delivery> {
  const { gitVersion = '' } = await api.call<{ gitVersion?: string }>('GET', '/version');
  const nodes = isOnByDefault(gitVersion) ? await linuxNodes(api) : [];
  return nodes.length > 0 && nodes.every(mountsImages) ? 'image-volume' : 'init-container';
}

export class AutoDelivery {
  readonly #parts: Parts;
  #surveyed: Delivery = 'init-container';
  /** An API server with the feature gate turned off drops the volume, and only a stored pod shows that. */
  #wasDropped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.cache.on('pod', ({ metadata }) => {
      const { injection, missedInjection } = cachedOutcome(parts.cache.pods.get(metadata.uid)?.pod);
      if (injection?.step === 'image-volume' && missedInjection) this.#wasDropped = true;
    });
  }

  start(stop: AbortSignal): void {
    const queue = new Queue(() => this.#survey(), this.#parts.log.child({ work: 'delivery' }), SURVEY_MS);
    queue.add('nodes');
    queue.setConcurrency(1);
    stop.addEventListener('abort', () => queue.setConcurrency(0));
  }

  /** A node's version says nothing of what a RuntimeClass, such as a sandbox, can mount. */
  for({ spec }: PodTemplate): Delivery {
    return this.#wasDropped || spec.runtimeClassName ? 'init-container' : this.#surveyed;
  }

  async #survey(): Promise<number> {
    const delivery = await surveyDelivery(this.#parts.api);
    if (delivery !== this.#surveyed) this.#parts.log.info({ delivery }, "chose the shim's delivery");
    this.#surveyed = delivery;
    return SURVEY_MS;
  }
}
