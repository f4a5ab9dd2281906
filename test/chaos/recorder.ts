/** Follows one namespace. Unlike the lab's History it keeps only facts, so that it stays cheap over a long run. */
import { EventEmitter } from 'node:events';
import { holderOf, path, watch, WRITES_PREFIX, type ChangeType, type Json } from '../lab/index.ts';
import type { Facts, LockState, Write } from './check/facts.ts';

export const MARK = 'lease-handoff.io/leaving';

const revisionOf = (object: Json): number => Number(object.metadata.resourceVersion);

function lockState(lease: Json): LockState {
  const { metadata, spec } = lease;
  const renewer = metadata.managedFields?.find((entry: Json) => entry.fieldsV1['f:spec']?.['f:renewTime']);
  return {
    lock: metadata.name,
    holder: holderOf(lease),
    manager: renewer?.manager,
    acquiredAt: Date.parse(spec.acquireTime),
    renewedAt: Date.parse(spec.renewTime),
    durationMs: spec.leaseDurationSeconds * 1000,
    revision: revisionOf(lease),
    at: Date.now(),
  };
}

/** `marked` and `fenced` give the pod's UID. */
export class Recorder extends EventEmitter<{ marked: [string]; fenced: [string] }> implements Disposable {
  readonly facts: Facts = {
    writes: [],
    writesMissed: false,
    locks: [],
    fencings: [],
    deletedAt: {},
    refusals: [],
    shims: [],
    endings: [],
    faults: [],
    leaderless: [],
    leaks: [],
  };
  readonly namespace: string;
  /** The pods that exist now, by UID, and the newest state and write of each lock. */
  readonly pods = new Map<string, Json>();
  readonly locks = new Map<string, LockState>();
  readonly lastWrites = new Map<string, Write>();

  readonly #healthyAt = new Map<string, number>();
  readonly #fenced = new Set<string>();
  readonly #stop = new AbortController();

  constructor(namespace: string) {
    super();
    this.namespace = namespace;
  }

  async start(): Promise<void> {
    const { signal } = this.#stop;
    const here = (resource: string): string => path(resource, this.namespace);
    await Promise.all([
      watch(here('pods'), { signal, onChange: (type, pod) => this.#onPod(type, pod) }),
      watch(here('leases'), { signal, onChange: (_, lease) => this.#onLease(lease) }),
      watch(path('fences'), { signal, onChange: (_, fence) => this.#onFence(fence) }),
      watch(here('configmaps'), {
        signal,
        onChange: (_, configMap) => this.#onConfigMap(configMap),
        onGap: () => (this.facts.writesMissed = true),
      }),
    ]);
  }

  [Symbol.dispose](): void {
    this.#stop.abort();
  }

  #onPod(type: ChangeType, pod: Json): void {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (type === 'DELETED') this.pods.delete(uid);
    else this.pods.set(uid, pod);

    // The timestamp is when the grace period ends, cut to a whole second.
    if (deletionTimestamp)
      this.facts.deletedAt[uid] ??= Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
    else if (type === 'DELETED') this.facts.deletedAt[uid] ??= this.#healthyAt.get(uid) ?? 0;
    else this.#healthyAt.set(uid, Date.now());
  }

  #onLease(lease: Json): void {
    const state = lockState(lease);
    this.facts.locks.push(state);
    this.locks.set(state.lock, state);
    const mark = lease.metadata.annotations?.[MARK];
    if (mark) this.emit('marked', mark.split('/')[0]);
  }

  #onFence(fence: Json): void {
    for (const [uid, { namespace, name }] of Object.entries<Json>(fence.pods ?? {})) {
      if (namespace !== this.namespace || this.#fenced.has(uid)) continue;
      this.#fenced.add(uid);
      this.emit('fenced', uid);
      this.facts.fencings.push({ pod: name, uid, revision: revisionOf(fence), at: Date.now() });
    }
  }

  #onConfigMap(configMap: Json): void {
    const { metadata, data } = configMap;
    if (!metadata.name.startsWith(WRITES_PREFIX) || !data?.pod) return;
    const lock = metadata.name.slice(WRITES_PREFIX.length);
    const write = { lock, pod: data.pod, term: data.term, revision: revisionOf(configMap) };
    this.facts.writes.push(write);
    this.lastWrites.set(lock, write);
  }
}
