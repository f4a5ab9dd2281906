/** Follows one namespace. Unlike the lab's History it keeps only facts, so that it stays cheap over a long run. */
import { EventEmitter } from 'node:events';
import {
  holderOf,
  path,
  stampOf,
  watch,
  WRITES_PREFIX,
  type ChangeType,
  type Json,
} from '../../lab/index.ts';
import type { Facts, LockState, Run, Write } from './check/facts.ts';
import { isSignedOff } from './check/handovers.ts';
import { PROXY } from './sidecars.ts';

export const MARK = 'lease-handoff.io/leaving';
export const OFFERED = 'lease-handoff.io/offered';
export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

/** `request`: a successor's write is being held, as the fence or the Leader's `stop` shows. */
export type Step = 'deletion' | 'mark' | 'fence' | 'offer' | 'retake' | 'request' | 'sign-off' | 'withdrawal';

const revisionOf = (object: Json): number => Number(object.metadata.resourceVersion);

function lockState(lease: Json): LockState {
  const { metadata, spec } = lease;
  const renewer = metadata.managedFields?.find((entry: Json) => entry.fieldsV1['f:spec']?.['f:renewTime']);
  return {
    lock: metadata.name,
    holder: holderOf(lease),
    offeredBy: !holderOf(lease) && spec.leaseDurationSeconds > 1 ? metadata.labels?.[OFFERED] : undefined,
    signedOff: metadata.annotations?.['lease-handoff.io/signed-off'],
    manager: renewer?.manager,
    acquiredAt: Date.parse(spec.acquireTime),
    renewedAt: Date.parse(spec.renewTime),
    durationMs: spec.leaseDurationSeconds * 1000,
    revision: revisionOf(lease),
    at: Date.now(),
  };
}

/** Each step of a handoff is an event, with the leaving pod's UID. */
export class Recorder extends EventEmitter<Record<Step, [string]>> implements Disposable {
  readonly facts: Facts = {
    writes: [],
    writesMissed: false,
    locks: [],
    waitMs: {},
    preStop: [],
    fencings: [],
    runs: [],
    deletions: [],
    deletedAt: {},
    goneAt: {},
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
  /** The pods that the run has asked to go, by UID, and the workloads that it has removed. */
  readonly dismissed = new Set<string>();
  /** By workload, the RESTARTED_AT of its newest version. A pod of another may be rolled out. */
  readonly versions = new Map<string, string>();
  /** The locks that have had a stamp. */
  readonly stamped = new Set<string>();

  readonly #runs = new Map<string, Run>();
  /** By lock, the revision at which its holder string was first seen. */
  readonly #heldSince = new Map<string, { holder: string; revision: number }>();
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
      watch(path('leaders'), { signal, onChange: (_, leader) => this.#onLeader(leader) }),
      watch(here('configmaps'), {
        signal,
        onChange: (_, configMap) => this.#onConfigMap(configMap),
        onGap: () => (this.facts.writesMissed = true),
      }),
    ]);
  }

  /** The name of the pod that holds the lock and has written under it. The holder string need not name it. */
  writer(lock: string): string | undefined {
    const heldSince = this.#heldSince.get(lock)?.revision ?? Infinity;
    const write = this.lastWrites.get(lock);
    return write && write.revision > heldSince ? write.pod : undefined;
  }

  [Symbol.dispose](): void {
    this.#stop.abort();
  }

  #onPod(type: ChangeType, pod: Json): void {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (type === 'DELETED') {
      this.pods.delete(uid);
      this.facts.goneAt[uid] = Date.now();
    } else this.pods.set(uid, pod);
    this.#noteRuns(pod);
    if (deletionTimestamp && !(uid in this.facts.deletedAt)) this.#onDeletion(pod);

    // The timestamp is when the grace period ends, cut to a whole second.
    if (deletionTimestamp)
      this.facts.deletedAt[uid] ??= Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
    else if (type === 'DELETED') this.facts.deletedAt[uid] ??= this.#healthyAt.get(uid) ?? 0;
    else this.#healthyAt.set(uid, Date.now());
  }

  #noteRuns({ metadata, spec, status }: Json): void {
    for (const { name, containerID, state, lastState } of status.containerStatuses ?? []) {
      for (const each of [lastState?.terminated, state.terminated, state.running]) {
        // The kubelet makes up a termination, with no times, for a container that it cannot find.
        if (!each?.startedAt || name === PROXY) continue;
        const id = each.containerID ?? containerID;
        const startedAt = Date.parse(each.startedAt);
        const where = { pod: metadata.name, uid: metadata.uid, node: spec.nodeName, container: name };
        const run: Run = this.#runs.get(id) ?? { ...where, startedAt };
        if (!this.#runs.has(id)) this.facts.runs.push(run);
        this.#runs.set(id, run);
        if (each.finishedAt) run.finishedAt = Date.parse(each.finishedAt);
      }
    }
  }

  #onDeletion(pod: Json): void {
    const { uid, name, labels, annotations, deletionGracePeriodSeconds } = pod.metadata;
    this.emit('deletion', uid);
    const isExplained =
      this.dismissed.has(uid) ||
      this.dismissed.has(labels.app) ||
      annotations?.[RESTARTED_AT] !== this.versions.get(labels.app) ||
      pod.status.conditions?.some(({ type }: Json) => type === 'DisruptionTarget');
    if (isExplained) return;
    const forced = deletionGracePeriodSeconds === 0 && pod.status.phase === 'Running';
    this.facts.deletions.push({
      pod: name,
      node: pod.spec.nodeName,
      forced,
      revision: revisionOf(pod),
      at: Date.now(),
    });
  }

  #onLease(lease: Json): void {
    const state = lockState(lease);
    const { lock, holder, offeredBy, revision } = state;
    const before = this.locks.get(lock);
    this.facts.locks.push(state);
    this.locks.set(lock, state);
    if (stampOf(lease)) this.stamped.add(lock);
    if (!holder && !offeredBy) this.#heldSince.delete(lock);
    else if (holder && holder !== this.#heldSince.get(lock)?.holder)
      this.#heldSince.set(lock, { holder, revision });

    const mark = lease.metadata.annotations?.[MARK];
    if (mark) this.emit('mark', mark.split('/')[0]);
    if (!before?.offeredBy) {
      if (offeredBy) this.emit('offer', offeredBy);
    } else if (offeredBy) {
      if (state.renewedAt > before.renewedAt) this.emit('retake', offeredBy);
    } else if (isSignedOff(before, state)) this.emit('sign-off', before.offeredBy);
    else if (holder && state.renewedAt === before.renewedAt) this.emit('withdrawal', before.offeredBy);
  }

  #onLeader({ metadata, spec }: Json): void {
    if (spec.stop && spec.pod.namespace === this.namespace) this.emit('request', metadata.name);
  }

  #onFence(fence: Json): void {
    for (const [uid, { namespace, name }] of Object.entries<Json>(fence.pods ?? {})) {
      if (namespace !== this.namespace || this.#fenced.has(uid)) continue;
      this.#fenced.add(uid);
      this.emit('fence', uid);
      if (this.locks.values().some(({ offeredBy }) => offeredBy === uid)) this.emit('request', uid);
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
