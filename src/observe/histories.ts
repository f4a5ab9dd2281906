/**
 * Records how each leader ended: in its workload's HandoverHistory, an Event, a log line and the metrics. All of it
 * comes after the handover, and no decision reads it.
 */
import { createHash } from 'node:crypto';
import type { Registry } from 'prom-client';
import { additionTo, type Ending, readHistory, type Workload, workloadKey } from './rules/record.ts';
import { formatLock } from '../model/locks/lock.ts';
import type { Pod, Stored } from '../model/kubernetes.ts';
import { workloadOf } from '../model/pods.ts';
import { ApiError, hasStatus, unless } from '../cluster/client/errors.ts';
import { WorkloadMetrics } from './workloads.ts';
import type { Context } from '../controller/context.ts';
import { Queue } from '../cluster/queue.ts';
import { Departures, type Ended } from './departures.ts';
import { API_VERSION } from '../model/names.ts';
import type { Api } from '../cluster/client/api.ts';
import { DEPLOYMENTS, HISTORIES, pathOf } from '../cluster/client/paths.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

const COLLECT_MS = 1000;
const SWEEP_MS = 10 * 60_000;
/** For how long a workload may have no enrolled pod before its series go, and before its history does. */
const SERIES_MS = 5 * 60_000;
const HISTORY_MS = 60 * 60_000;

const TRIES = 20;
const AFTER_CONFLICT_MS = 100;
const AFTER_FAILURE_MS = 5000;
/** Endings pile up only while the API server does not answer. */
const MAX_PENDING = 1000;

/** The kind and name in an ownerReference are not validated, and can be of any length. */
const MAX_NAME = 253;

export class Histories {
  readonly #context: Context;
  readonly #departures: Departures;
  readonly #store: HistoryStore;
  readonly #metrics: WorkloadMetrics;
  readonly #queue: Queue;
  /** By the ending's id. */
  readonly #pending = new Map<string, Ended & { tries: number }>();
  /** When each workload was last seen to have a pod. One that is not listed counts as absent since the start. */
  readonly #seenAt = new Map<string, number>();
  #startedAt = Infinity;
  #lastWarning: string | undefined;

  constructor(context: Context, registry: Registry) {
    const { api, cache, log } = context;
    this.#context = context;
    this.#departures = new Departures(context);
    this.#store = new HistoryStore(api);
    this.#metrics = new WorkloadMetrics(registry);
    this.#queue = new Queue((id) => this.#record(id), log.child({ work: 'history' }));
    cache.on('pod', (pod) => this.#guard(() => this.#departures.onPod(pod.metadata.uid)));
    cache.on('lock', (before, after) => this.#guard(() => this.#departures.onLock(before, after)));
    cache.on('fence', () => this.#guard(() => this.#departures.onFence()));
    cache.on('leader', (uid) =>
      this.#guard(() => {
        this.#departures.onLeader(uid);
        this.#expectHandover(uid);
      }),
    );
  }

  /** Call it once the cache has listed. */
  start(stop: AbortSignal): void {
    this.#startedAt = monotonicNow();
    // One call at a time leaves the connections to handoffs.
    this.#queue.setConcurrency(1);
    const timers = [
      setInterval(() => this.#guard(() => this.#collect()), COLLECT_MS),
      setInterval(() => this.#sweep(), SWEEP_MS),
    ];
    stop.addEventListener('abort', () => {
      for (const timer of timers) clearInterval(timer);
      this.#queue.setConcurrency(0);
    });
    this.#sweep();
  }

  resync(): void {
    const { cache } = this.#context;
    const now = monotonicNow();
    for (const { pod } of cache.pods.all()) this.#seenAt.set(workloadKey(workloadFor(pod)), now);
    for (const [key, at] of this.#seenAt) if (now - at > HISTORY_MS) this.#seenAt.delete(key);
    this.#metrics.forget((workload) => this.#absentFor(workload) > SERIES_MS);
    for (const uid of cache.leaders.keys()) this.#guard(() => this.#expectHandover(uid));
  }

  /** A listener that throws makes its watch list again, which would hold up handoffs. */
  #guard(work: () => void): void {
    try {
      work();
    } catch (err) {
      this.#context.log.error({ err }, 'could not follow the end of a leader');
    }
  }

  #absentFor(workload: Workload): number {
    return monotonicNow() - (this.#seenAt.get(workloadKey(workload)) ?? this.#startedAt);
  }

  #expectHandover(uid: string): void {
    const { pods, leaders } = this.#context.cache;
    const [known, leader] = [pods.get(uid), leaders.get(uid)];
    if (known && leader) this.#metrics.expect(workloadFor(known.pod), leader.spec.locks.map(formatLock));
  }

  #collect(): void {
    for (const ended of this.#departures.collect()) {
      const { id, successor } = ended.ending;
      // Record nothing for the last pod of a workload that is being removed: its history would only have to be deleted.
      if (successor === undefined && !this.#hasPods(workloadFor(ended.claim.pod))) continue;
      if (this.#pending.size >= MAX_PENDING) continue;
      this.#pending.set(id, { ...ended, tries: 0 });
      this.#queue.add(id);
    }
  }

  #hasPods(workload: Workload): boolean {
    return this.#context.cache.pods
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
      // A missing CRD or right does not come back within these tries.
      const again = !hasStatus(error, 403, 404) && ++pending.tries < TRIES;
      if (again) return hasStatus(error, 409) ? AFTER_CONFLICT_MS : AFTER_FAILURE_MS;
      this.#warn(error);
    }
    // The same ending may have been queued again meanwhile, now with its drain time.
    if (this.#pending.get(id) === pending) this.#pending.delete(id);
    if (await this.#context.reporter.reportSuccessor(pending.claim, ending))
      this.#metrics.count(workload, ending);
    return undefined;
  }

  #sweep(): void {
    this.#store
      .sweep((workload) => this.#absentFor(workload) > HISTORY_MS)
      .catch((error: unknown) => this.#warn(error));
  }

  #warn(error: unknown): void {
    const cause = (error as Error).message;
    if (cause !== this.#lastWarning)
      this.#context.log.warn({ cause }, 'could not keep the history of handovers');
    this.#lastWarning = cause;
  }
}

function workloadFor(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { namespace: pod.metadata.namespace, kind: kind.slice(0, MAX_NAME), name: name.slice(0, MAX_NAME) };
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
