/** Records what happens in some namespaces, in the API server's own order. */
import { api, path } from './api.ts';
import { PodLogs, type LogLine } from './pod-logs.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';
import { watch, type ChangeType } from './watch.ts';
import { assertOneWriter, type Write } from './writes.ts';

const NAMESPACED = ['pods', 'leases', 'configmaps', 'events'] as const;
export type Resource = (typeof NAMESPACED)[number] | 'fences' | 'leaders';

export interface Change {
  type: ChangeType;
  object: Json;
  /** The resourceVersion. The lab has one etcd, so it orders changes of all kinds. */
  revision: number;
  /** When the harness saw it, in milliseconds since the epoch. */
  at: number;
}

export interface Release extends Change {
  /** The holder that was removed. */
  from: string;
  /** The field manager: `lease-handoff-shim`, `lease-handoff`, or the app's own. */
  by: string | undefined;
}

/** A leader of the lock X writes `{data: {pod, term, n}}` to the ConfigMap `writes-X` in its own namespace. */
export const WRITES_PREFIX = 'writes-';

export const holderOf = (lease: Json): string => lease?.spec?.holderIdentity ?? '';

/** Its holder is blank, but it is not free: every release also sets the duration to 1 s. */
export const isOffer = (lease: Json): boolean =>
  lease?.metadata.labels?.['lease-handoff.io/offered'] !== undefined &&
  holderOf(lease) === '' &&
  lease.spec.leaseDurationSeconds > 1;

/** As `<writer>/<acquireTime>/<holder>`. */
export const stampOf = (lease: Json): string =>
  lease?.metadata.annotations?.['lease-handoff.io/holder'] ?? '';

/** An offered Lease is still its old leader's. */
const leaderOf = (lease: Json): string =>
  isOffer(lease) ? stampOf(lease).split('/').slice(2).join('/') : holderOf(lease);

const managerOf = (lease: Json, field: string): string | undefined =>
  lease.metadata.managedFields?.find((entry: Json) => entry.fieldsV1['f:spec']?.[`f:${field}`])?.manager;

export class History {
  readonly since = Date.now();
  /** The collections of which changes were missed, after a restart of the API server. */
  readonly gaps = new Set<Resource>();
  readonly #changes = new Map<Resource, Change[]>();
  readonly #latest = new Map<Resource, Map<string, Json>>();
  readonly #namespaces = new Set<string>();
  readonly #logs = new PodLogs();
  readonly #stop = new AbortController();

  static async record(...namespaces: string[]): Promise<History> {
    const history = new History();
    await Promise.all([
      ...namespaces.map((namespace) => history.include(namespace)),
      history.#watch('fences'),
      history.#watch('leaders'),
    ]);
    return history;
  }

  async include(namespace: string): Promise<void> {
    this.#namespaces.add(namespace);
    await Promise.all(NAMESPACED.map((resource) => this.#watch(resource, namespace)));
  }

  stop(): void {
    this.#stop.abort();
    this.#logs.close();
  }

  /** Oldest first. */
  changes(resource: Resource, name?: string): Change[] {
    const all = this.#changes.get(resource) ?? [];
    return all.filter((change) => name === undefined || change.object.metadata.name === name);
  }

  /** The objects that exist now. */
  current(resource: Resource): Json[] {
    return [...(this.#latest.get(resource)?.values() ?? [])];
  }

  /** The pod's newest state, or nothing once it is gone. */
  pod(pod: Json): Json {
    return this.#latest.get('pods')?.get(pod.metadata.uid);
  }

  lease(name = 'lock'): Json {
    return this.current('leases').find((lease) => lease.metadata.name === name);
  }

  /** Each change of a Lease from held or offered to free. */
  releases(name = 'lock'): Release[] {
    return this.changes('leases', name).flatMap((change, index, all) => {
      const from = leaderOf(all[index - 1]?.object);
      if (!from || leaderOf(change.object)) return [];
      // A holder that was removed has no manager, but every release also sets renewTime.
      return [{ ...change, from, by: managerOf(change.object, 'renewTime') }];
    });
  }

  writes(lock?: string): Write[] {
    return this.changes('configmaps').flatMap(({ type, object: { metadata, data }, revision, at }) => {
      if (type === 'DELETED' || !metadata.name.startsWith(WRITES_PREFIX) || !data?.pod) return [];
      const name = metadata.name.slice(WRITES_PREFIX.length);
      if (lock !== undefined && name !== lock) return [];
      return [{ lock: name, pod: data.pod, term: data.term ?? data.pod, revision, at }];
    });
  }

  /** Judges every write accepted up to now. Call it once the old leader has exited. */
  async assertOneWriter(): Promise<void> {
    await this.catchUp('configmaps');
    if (this.gaps.has('configmaps')) throw new Error('Some writes were not recorded');
    assertOneWriter(this.writes());
  }

  /** Waits until the record is no older than this call. Use it before asserting that something never happened. */
  async catchUp(resource: Resource): Promise<void> {
    const urls = [...this.#namespaces].map((namespace) => path(resource, namespace));
    const clusterWide = resource === 'fences' || resource === 'leaders';
    const lists = await Promise.all((clusterWide ? [path(resource)] : urls).map(api.list));
    for (const { metadata } of lists.flat().filter((object) => this.#concerns(resource, object))) {
      await until(`the watch on ${resource} to catch up`, () =>
        this.changes(resource, metadata.name).some(
          (seen) => seen.revision >= Number(metadata.resourceVersion),
        ),
      );
    }
  }

  /** The change that first put the pod in the Fence. */
  fenced(pod: Json): Change | undefined {
    return this.changes('fences').find((change) => change.object.pods?.[pod.metadata.uid]);
  }

  /** The pod's entry in the Fence now. */
  fenceEntry(pod: Json): Json {
    return this.current('fences')[0]?.pods?.[pod.metadata.uid];
  }

  /** The pod's Leader object now. */
  leaderRecord(pod: Json): Json {
    return this.current('leaders').find((leader) => leader.metadata.name === pod.metadata.uid);
  }

  /** Kubernetes Events, by their reason. */
  events(reason?: string): Json[] {
    return this.current('events').filter((event) => reason === undefined || event.reason === reason);
  }

  /** The output of one pod, or of all, also after they are gone. */
  logs(pod?: Json): LogLine[] {
    return this.#logs.lines(pod);
  }

  /** The pod's JSON log lines with this `msg`, such as the test app's `sigterm`. */
  logged(pod: Json, msg: string): LogLine[] {
    return this.logs(pod).filter((line) => line.fields.msg === msg);
  }

  #concerns(resource: Resource, object: Json): boolean {
    return resource !== 'leaders' || this.#namespaces.has(object.spec.pod.namespace);
  }

  #watch(resource: Resource, namespace?: string): Promise<void> {
    const changes = this.#changes.get(resource) ?? [];
    const latest = this.#latest.get(resource) ?? new Map();
    this.#changes.set(resource, changes);
    this.#latest.set(resource, latest);
    return watch(path(resource, namespace), {
      signal: this.#stop.signal,
      onGap: () => this.gaps.add(resource),
      onChange: (type, object) => {
        if (this.#stop.signal.aborted || !this.#concerns(resource, object)) return;
        changes.push({ type, object, revision: Number(object.metadata.resourceVersion), at: Date.now() });
        if (type === 'DELETED') latest.delete(object.metadata.uid);
        else latest.set(object.metadata.uid, object);
        if (resource === 'pods') this.#logs.follow(object);
      },
    });
  }
}
