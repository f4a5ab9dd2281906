/**
 * Records how each leader ended: in its workload's HandoverHistory, an Event, a log line and the metrics. All of it
 * comes after the handover, and no decision reads it.
 */
import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import {
  additionTo,
  type Ending,
  type HandoverHistory,
  readHistory,
  type Workload,
  workloadFor,
  workloadKey,
} from './rules/record.ts';
import { formatLock } from '../model/locks/lock.ts';
import type { Stored } from '../model/kubernetes.ts';
import { ApiError, hasStatus, unless } from '../cluster/client/errors.ts';
import type { Metrics } from './metrics.ts';
import type { Reporter } from './reporter.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import { Queue } from '../cluster/queue.ts';
import type { Ended } from './endings.ts';
import { API_VERSION } from '../model/names.ts';
import type { Api } from '../cluster/client/api.ts';
import { DEPLOYMENTS, HISTORIES, pathOf } from '../cluster/client/paths.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

const SWEEP_MS = 10 * 60_000;
/** For how long a workload may have no enrolled pod before its series go, and before its history does. */
const SERIES_MS = 5 * 60_000;
const HISTORY_MS = 60 * 60_000;

/** For how long a write that fails is tried again. */
const RETRY_MS = 60 * 60_000;
/** An API server that has just started refuses what it will soon allow, and does not yet serve every CRD. */
const STARTING_MS = 30_000;
const AFTER_CONFLICT_MS = 100;
const AFTER_FAILURE_MS = 5000;
/** Endings pile up only while the API server does not answer. */
const MAX_PENDING = 1000;

interface Parts {
  api: Api;
  cache: ClusterCache;
  log: Logger;
  metrics: Metrics;
  reporter: Reporter;
  /** Gets each stored history, at the start and at every sweep. */
  onStored: (history: HandoverHistory) => void;
}

export class Histories {
  readonly #parts: Parts;
  readonly #store: HistoryStore;
  readonly #queue: Queue;
  /** By the ending's id. */
  readonly #pending = new Map<string, Ended & { addedAt: number }>();
  /** When each workload was last seen to have a pod. One that is not listed counts as absent since the start. */
  readonly #seenAt = new Map<string, number>();
  #startedAt = Infinity;
  #lastWarning: string | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#store = new HistoryStore(parts.api);
    this.#queue = new Queue((id) => this.#record(id), parts.log.child({ work: 'history' }));
  }

  /** Call it once the cache has listed. */
  start(stop: AbortSignal): void {
    this.#startedAt = monotonicNow();
    // One call at a time leaves the connections to handoffs.
    this.#queue.setConcurrency(1);
    const timer = setInterval(() => this.#sweep(), SWEEP_MS);
    stop.addEventListener('abort', () => {
      clearInterval(timer);
      this.#queue.setConcurrency(0);
    });
    this.#sweep();
  }

  resync(): void {
    const { cache } = this.#parts;
    const now = monotonicNow();
    for (const { pod } of cache.pods.all()) this.#seenAt.set(workloadKey(workloadFor(pod)), now);
    for (const [key, at] of this.#seenAt) if (now - at > HISTORY_MS) this.#seenAt.delete(key);
    this.#parts.metrics.workloads.forget((workload) => this.#absentFor(workload) > SERIES_MS);
    for (const uid of cache.leaders.keys()) this.expectHandover(uid);
  }

  #absentFor(workload: Workload): number {
    return monotonicNow() - (this.#seenAt.get(workloadKey(workload)) ?? this.#startedAt);
  }

  expectHandover(uid: string): void {
    const { pods, leaders } = this.#parts.cache;
    const [known, leader] = [pods.get(uid), leaders.get(uid)];
    if (known && leader)
      this.#parts.metrics.workloads.expect(workloadFor(known.pod), leader.spec.locks.map(formatLock));
  }

  add(all: Ended[]): void {
    for (const ended of all) {
      const { id, successor } = ended.ending;
      // Record nothing for the last pod of a workload that is being removed: its history would only have to be deleted.
      if (successor === undefined && !this.#hasPods(workloadFor(ended.claim.pod))) continue;
      if (this.#pending.size >= MAX_PENDING) continue;
      this.#pending.set(id, { ...ended, addedAt: monotonicNow() });
      this.#queue.add(id);
    }
  }

  #hasPods(workload: Workload): boolean {
    return this.#parts.cache.pods
      .inNamespace(workload.namespace)
      .some(
        ({ pod, goneAt }) => goneAt === undefined && workloadKey(workloadFor(pod)) === workloadKey(workload),
      );
  }

  async #record(id: string): Promise<number | undefined> {
    const pending = this.#pending.get(id);
    if (!pending) return undefined;
    const workload = workloadFor(pending.claim.pod);
    let ending: Ending = pending.ending;
    try {
      ending = await this.#store.add(workload, ending);
      this.#lastWarning = undefined;
    } catch (error) {
      const again = !this.#isLasting(error) && monotonicNow() < pending.addedAt + RETRY_MS;
      if (again) return hasStatus(error, 409) ? AFTER_CONFLICT_MS : AFTER_FAILURE_MS;
      this.#warn(error);
    }
    // The same ending may have been queued again meanwhile, now with its drain time.
    if (this.#pending.get(id) === pending) this.#pending.delete(id);
    await this.#parts.reporter.reportSuccessor(pending.claim, workload, ending);
    return undefined;
  }

  /** A missing CRD or right does not come back soon. */
  #isLasting(error: unknown): boolean {
    const since = this.#parts.cache.contactSince ?? Infinity;
    const isStarting = since > this.#startedAt + 1000 && monotonicNow() < since + STARTING_MS;
    return hasStatus(error, 403, 404) && !isStarting;
  }

  #sweep(): void {
    this.#store
      .sweep((workload) => this.#absentFor(workload) > HISTORY_MS)
      .then((kept) => kept.forEach(this.#parts.onStored))
      .catch((error: unknown) => this.#warn(error));
  }

  #warn(error: unknown): void {
    const cause = (error as Error).message;
    if (cause !== this.#lastWarning)
      this.#parts.log.warn({ cause }, 'could not keep the history of handovers');
    this.#lastWarning = cause;
  }
}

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

  /** Removes the histories of workloads that are gone, and gives the others. A cluster-scoped object can have no namespaced owner. */
  async sweep(hasNoPods: (workload: Workload) => boolean): Promise<HandoverHistory[]> {
    const kept: HandoverHistory[] = [];
    const all = await this.#api.list<Stored>(pathOf(HISTORIES));
    this.#names = new Set(all.map(({ metadata }) => metadata.name));
    for (const stored of all) {
      const history = readHistory(stored);
      if (!history) continue;
      if (!hasNoPods(history.workload) || (await this.#isDeployed(history.workload))) {
        kept.push(history);
        continue;
      }
      const { name, resourceVersion } = stored.metadata;
      const path = pathOf(HISTORIES, { name });
      await unless([404, 409], this.#api.call('DELETE', path, { preconditions: { resourceVersion } }));
      this.#names.delete(name);
    }
    return kept;
  }

  /** A Deployment that is scaled to zero keeps its history. The controller may read no other kind of workload. */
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
