/** Reads and writes HandoverHistories. They are not watched, so a missing CRD or right holds nothing else up. */
import { createHash } from 'node:crypto';
import { additionTo } from './rules/addition.ts';
import { type Ending, readHistory, type Workload, workloadKey } from './rules/record.ts';
import { API_VERSION } from '../objects/names.ts';
import type { Stored } from '../objects/kubernetes.ts';
import type { Api } from '../kube/api.ts';
import { ApiError, unless } from '../kube/errors.ts';
import { DEPLOYMENTS, HISTORIES, pathOf } from '../kube/paths.ts';

export const MAX_HISTORIES = 1000;

export class HistoryStore {
  readonly #api: Api;
  /** The names at the last sweep, and those met since. */
  #names = new Set<string>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Gives the ending as it is stored. It throws a 409 if the other replica wrote meanwhile. */
  async add(workload: Workload, seen: Ending): Promise<Ending> {
    const name = historyName(workload);
    const path = pathOf(HISTORIES, { name });
    const stored = await this.#api.get<Stored>(path);
    const { ending, fields } = additionTo(stored, seen);
    if (!stored) {
      if (this.#names.size >= MAX_HISTORIES)
        throw new ApiError(403, `${MAX_HISTORIES} histories exist already`);
      const type = { apiVersion: API_VERSION, kind: 'HandoverHistory' };
      await this.#api.create(pathOf(HISTORIES), { ...type, metadata: { name }, workload, ...fields });
    } else if (fields) {
      await this.#api.patch(path, {
        metadata: { resourceVersion: stored.metadata.resourceVersion },
        ...fields,
      });
    }
    this.#names.add(name);
    return ending;
  }

  /** Removes the histories of workloads that are gone. A cluster-scoped object can have no namespaced owner. */
  async sweep(hasNoPods: (workload: Workload) => boolean): Promise<void> {
    const all = await this.#api.list<Stored>(pathOf(HISTORIES));
    this.#names = new Set(all.map(({ metadata }) => metadata.name));
    for (const stored of all) {
      const workload = readHistory(stored)?.workload;
      if (!workload || !hasNoPods(workload) || (await this.#isDeployed(workload))) continue;
      const { name, resourceVersion } = stored.metadata;
      const path = pathOf(HISTORIES, { name });
      await unless([404, 409], this.#api.call('DELETE', path, { preconditions: { resourceVersion } }));
      this.#names.delete(name);
    }
  }

  /** One that is scaled to zero keeps its history. The controller may read no other kind of workload. */
  async #isDeployed(workload: Workload): Promise<boolean> {
    if (workload.kind !== 'Deployment') return false;
    return (await unless([400, 403], this.#api.get(pathOf(DEPLOYMENTS, workload)))) !== undefined;
  }
}

/** An owner's name can be any text, so the hash is what tells two workloads apart. */
function historyName(workload: Workload): string {
  const words = `${workload.namespace}-${workload.name}`.toLowerCase().replaceAll(/[^a-z0-9]+/g, '-');
  return `${words.slice(0, 200)}-${createHash('sha256').update(workloadKey(workload)).digest('hex').slice(0, 10)}`;
}
