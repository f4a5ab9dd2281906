/**
 * Notices leaders that have stopped renewing, which no watch shows, and lists the nodes' heartbeats for them. Every
 * replica sees the same, so each knows which replacement to steer, whichever of them deleted the pod.
 */
import type { Logger } from 'pino';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { LEASES, pathOf } from '../cluster/client/paths.ts';
import { type Config, replacesPods } from '../model/config/schema.ts';
import type { Lease, Pod, PodTemplate } from '../model/kubernetes.ts';
import { lockKey } from '../model/locks/lock.ts';
import { NODE_LEASE_NAMESPACE } from '../model/locks/read.ts';
import { renewalDueAt } from '../model/locks/renewals.ts';
import { isDeleting, ownerOf, workloadOf } from '../model/pods.ts';
import { REPLACE_EVERY_MS } from '../model/timings.ts';
import type { Silence } from './rules/facts.ts';
import { type Heartbeats, withList } from './rules/heartbeats.ts';
import { successorsOf } from './rules/successor.ts';

/** One timer for all leaders. A look at each of them, whenever a renewal could be overdue, would cost far more. */
const SWEEP_MS = 500;

interface Parts {
  api: Api;
  config: Config;
  cache: ClusterCache;
  log: Logger;
}

export class Silences {
  readonly #parts: Parts;
  /** By pod UID: how many of its locks are overdue. */
  #overdue = new Map<string, number>();
  /** The leaders that fell silent while nobody had deleted them, and when somebody then did. */
  readonly #silent = new Map<string, { pod: Pod; deletedAt?: number }>();
  /** When each pod was first seen to be deleted, or gone. */
  readonly #deletedAt = new Map<string, number>();
  #heartbeats: Heartbeats | undefined;
  #listing: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.cache.on('pod', (pod) => this.#noteDeletion(pod));
  }

  /** `wake` is called for a pod when a renewal of its becomes overdue, or contact with the API server is back. */
  start(wake: (uid: string) => void): void {
    let contact: number | undefined;
    this.stop();
    this.#timer = setInterval(() => {
      const { contactSince } = this.#parts.cache;
      const [before, isBack] = [this.#overdue, contactSince !== contact];
      contact = contactSince;
      this.#sweep();
      for (const [uid, count] of this.#overdue) if (isBack || count !== before.get(uid)) wake(uid);
    }, SWEEP_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  of(known: KnownPod): Silence | undefined {
    const { cache, config } = this.#parts;
    const { pod } = known;
    if (!this.#overdue.has(pod.metadata.uid)) return undefined;
    const times = [...this.#silent.values()].flatMap((other) =>
      isSameWorkload(other.pod, pod) ? (other.deletedAt ?? []) : [],
    );
    return {
      inContactSince: cache.contactSince,
      mayReplace: replacesPods(config),
      heartbeats: this.#heartbeats,
      peers: successorsOf(known, cache.pods.inNamespace(pod.metadata.namespace)),
      deletedAt: this.#deletedAt.get(pod.metadata.uid),
      lastReplacedAt: times.length > 0 ? Math.max(...times) : undefined,
    };
  }

  /** Whether this new pod's ReplicaSet has a silent leader, whose node it had better avoid. */
  followsSilentLeader(pod: PodTemplate, namespace: string): boolean {
    const owner = ownerOf(pod);
    if (owner?.kind !== 'ReplicaSet' || !replacesPods(this.#parts.config)) return false;
    return [...this.#silent.values()].some(
      ({ pod: other }) => other.metadata.namespace === namespace && ownerOf(other)?.uid === owner.uid,
    );
  }

  /** All pods share one call. It never rejects: a list that fails shows no node, and so none that is lost. */
  listHeartbeats(): Promise<void> {
    this.#listing ??= this.#list().finally(() => (this.#listing = undefined));
    return this.#listing;
  }

  async #list(): Promise<void> {
    const { api, log } = this.#parts;
    const askedAt = monotonicNow();
    const leases = await api
      .list<Lease>(pathOf(LEASES, { namespace: NODE_LEASE_NAMESPACE }))
      .catch((error: unknown) => {
        log.warn({ cause: (error as Error).message }, "cannot list the nodes' heartbeats");
        return [];
      });
    this.#heartbeats = withList(this.#heartbeats, leases, askedAt, monotonicNow());
  }

  #sweep(): void {
    const { leaders, locks, pods } = this.#parts.cache;
    const now = monotonicNow();
    const isOverdue = (key: string): boolean =>
      locks.election(key).some((lock) => lock.holder !== '' && renewalDueAt(lock, now) <= now);
    // A pod that is gone has no Leader any more, and may still hold its locks.
    const keysOf = (uid: string): string[] => {
      const pod = pods.get(uid)?.pod;
      return leaders.get(uid)?.spec.locks.map(lockKey) ?? (pod ? locks.keysPointingTo(pod) : []);
    };
    const counts = [...new Set([...leaders.keys(), ...this.#deletedAt.keys()])].map(
      (uid): [string, number] => [uid, keysOf(uid).filter(isOverdue).length],
    );
    this.#overdue = new Map(counts.filter(([, count]) => count > 0));

    for (const uid of this.#deletedAt.keys()) if (!pods.get(uid)) this.#deletedAt.delete(uid);
    for (const [uid, { deletedAt }] of this.#silent) {
      if (deletedAt === undefined ? !this.#overdue.has(uid) : now - deletedAt > REPLACE_EVERY_MS)
        this.#silent.delete(uid);
    }
    for (const uid of this.#overdue.keys()) {
      const pod = pods.get(uid)?.pod;
      if (pod && !this.#deletedAt.has(uid)) this.#silent.set(uid, { pod });
    }
  }

  #noteDeletion(pod: Pod): void {
    const { uid } = pod.metadata;
    const known = this.#parts.cache.pods.get(uid);
    if (!known) return;
    // A pod that moves from one watch to another is gone for a moment.
    if (!isDeleting(pod) && known.goneAt === undefined) this.#deletedAt.delete(uid);
    else if (!this.#deletedAt.has(uid)) this.#deletedAt.set(uid, monotonicNow());
    const silent = this.#silent.get(uid);
    if (silent) silent.deletedAt ??= this.#deletedAt.get(uid);
  }
}

function isSameWorkload(a: Pod, b: Pod): boolean {
  const [one, other] = [workloadOf(a), workloadOf(b)];
  return a.metadata.namespace === b.metadata.namespace && one.kind === other.kind && one.name === other.name;
}
