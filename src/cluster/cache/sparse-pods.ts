/**
 * Lets a watch show all pods of a cluster while the cache holds few: those that a lock points to, and the other pods
 * of their workloads. Of any other pod only the names are kept, since no selector finds a pod by its UID or host name.
 * When a lock comes to point to such a pod, it is read again.
 */
import type { Logger } from 'pino';
import type { Pod } from '../../model/kubernetes.ts';
import { namesOfPod } from '../../model/locks/identity.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { isVacant } from '../../model/locks/renewals.ts';
import { workloadOf } from '../../model/pods.ts';
import { REMEMBER_POD_MS } from '../../model/timings.ts';
import type { Api } from '../client/api.ts';
import { monotonicNow } from '../client/clock.ts';
import { pathOf, PODS } from '../client/paths.ts';
import { Reflector, type Source } from '../client/reflector.ts';
import { Queue } from '../queue.ts';
import { type LockCache, namesInLock } from './locks.ts';
import { NameIndex } from './name-index.ts';
import type { PodCache } from './pods.ts';
import { shared } from './shared.ts';
import type { SlimPod } from './slim-pod.ts';

const SURVEY_MS = 5000;
/** How long a pod stays cached once nothing needs it. */
const UNNEEDED_MS = 5 * 60_000;
/** The watch of locks may lag, so a lock can come to point to a pod whose last status cannot be read any more. */
const MAX_LAST_STATES = 1000;
const READERS = 4;

interface Entry {
  uid: string;
  name: string;
  /** `namespace/kind/name`. */
  workload: string;
  /** The names of its host and node, where it may take those for its own. */
  aliases: string[] | undefined;
  /** Set while the cache has it from this watch. */
  pod: SlimPod | undefined;
  /** It leaves the watch because no target selects it any more. It is no rival that has vanished, so it blocks nothing. */
  isUnselected?: true;
}

interface Parts {
  api: Api;
  log: Logger;
  pods: PodCache;
  locks: LockCache;
  /** Whether the watch is for this pod at all. */
  shows: (pod: Pod) => boolean;
  /** Whether the pod is cached even if no lock points to it. */
  isPinned: (pod: Pod) => boolean;
  /** Whether this namespace's Leases get stamps, by which a holder string that names no pod is traced. */
  isStamped: (namespace: string) => boolean;
}

export class SparsePods {
  readonly reflector: Reflector<Pod, Entry>;
  readonly #parts: Parts;
  readonly #reads: Queue;
  readonly #byName = new NameIndex<Entry>();
  /** By UID: when each pod was last needed. */
  readonly #needed = new Map<string, number>();
  /** By workload: when locks last named one of its pods, and their keys. */
  readonly #leading = new Map<string, { at: number; keys: string[] }>();
  /** By UID: pods that were deleted a moment ago and are not cached, and the last states of the latest of them. */
  readonly #gone = new Map<string, Entry>();
  readonly #lastStates = new Map<string, SlimPod>();
  /** The namespaces in which a Lease was just renewed by a holder that names no pod. */
  readonly #untraced = new Set<string>();
  #isStopped = false;

  constructor(parts: Parts, scope: Pick<Source<Pod, Entry>, 'namespace' | 'selectors'>) {
    const source: Source<Pod, Entry> = {
      ...scope,
      resource: PODS,
      project: (pod, isLast) => this.#project(pod, isLast),
      onChange: (before, after, last) => this.#onChange(before, after, last),
    };
    this.#parts = parts;
    this.reflector = new Reflector(parts.api, source, parts.log);
    const read = (uid: string): Promise<undefined> => this.#read(uid).then(() => undefined);
    this.#reads = new Queue(read, parts.log.child({ work: 'pod' }));
  }

  /** The pods that the cache has from this watch. */
  get cached(): SlimPod[] {
    return [...this.#needed.keys()].flatMap((uid) => this.reflector.items.get(uid)?.pod ?? []);
  }

  run(stop: AbortSignal): void {
    const timer = setInterval(() => this.#survey(), SURVEY_MS).unref();
    stop.addEventListener('abort', () => {
      this.#isStopped = true;
      this.#reads.setConcurrency(0);
      clearInterval(timer);
    });
    this.#reads.setConcurrency(READERS);
    void this.reflector.run(stop);
  }

  onLock(before: Lock | undefined, after: Lock): void {
    const named = this.#namedBy(after);
    for (const entry of named) this.#want(entry);
    const isRenewed = before !== undefined && before.renewedAt !== after.renewedAt;
    const mayBeTraced = after.kind === 'Lease' && !after.protection && after.stamp?.type !== 'pod';
    if (isRenewed && mayBeTraced && named.length === 0) this.#untraced.add(after.namespace);
  }

  /** Resolves once every pod that these locks point to is cached. It rejects if one is not to be had: it may be a rival. */
  async complete(locks: Lock[]): Promise<void> {
    for (const entry of new Set(locks.flatMap((lock) => this.#namedBy(lock)))) {
      this.#want(entry);
      if (await this.#read(entry.uid)) continue;
      throw new Error(`the pod ${entry.name} has just gone, and it is not known whether it still runs`);
    }
  }

  #namedBy(lock: Lock): Entry[] {
    const names = namesInLock(lock);
    const stamped = names.flatMap((uid) => this.reflector.items.get(uid) ?? this.#gone.get(uid) ?? []);
    return [...stamped, ...this.#byName.find(names)];
  }

  #project(pod: Pod, isLast: boolean): Entry | undefined {
    const { pods, shows, isPinned } = this.#parts;
    const { uid, namespace, name } = pod.metadata;
    if (!shows(pod)) {
      const known = this.reflector.items.get(uid);
      if (known) known.isUnselected = true;
      return undefined;
    }
    const owner = workloadOf(pod);
    const aliases = [...namesOfPod(pod).keys()].filter((each) => each !== name);
    const entry: Entry = {
      uid,
      name,
      workload: shared(`${namespace}/${owner.kind}/${owner.name}`),
      aliases: aliases.length > 0 ? shared(aliases) : undefined,
      pod: undefined,
    };
    // One that another watch shows must not look deleted when it leaves that watch.
    const isKept = this.#needed.has(uid) || pods.get(uid) !== undefined || isPinned(pod);
    if (isLast || isKept || this.#isNeeded(entry)) entry.pod = pods.slim(pod);
    return entry;
  }

  #onChange(before: Entry | undefined, after: Entry | undefined, last: Entry | undefined): void {
    // A list that is under way is not aborted.
    if (this.#isStopped) return;
    if (before && !after && !before.pod && !before.isUnselected) {
      this.#remember(before, last?.pod);
      return;
    }
    if (before) this.#byName.move(before, namesOf(before), []);
    if (after) this.#add(after);
    else if (before) this.#needed.delete(before.uid);
    this.#parts.pods.accept(before?.pod, after?.pod, last?.pod);
  }

  #add(entry: Entry): void {
    this.#forget(entry.uid);
    this.#byName.move(entry, [], namesOf(entry));
    if (entry.pod && !this.#needed.has(entry.uid)) this.#needed.set(entry.uid, monotonicNow());
    // A list stores a new pod some time after it has read it.
    if (!entry.pod && this.#isNeeded(entry)) this.#want(entry);
  }

  /** It also notes the workload of a pod that leads. A host's name does not count, or it would bring in DaemonSets. */
  #isNeeded({ uid, name, workload, aliases = [] }: Entry): boolean {
    const { locks } = this.#parts;
    const keys = locks.keysNaming([uid, name]);
    if (keys.length > 0) this.#leading.set(workload, { at: monotonicNow(), keys });
    return this.#leading.has(workload) || locks.keysNaming(aliases).length > 0;
  }

  #want(entry: Entry): void {
    const { uid } = entry;
    const last = this.#lastStates.get(uid);
    if (!entry.pod) this.#isNeeded(entry);
    if (last) {
      this.#forget(uid);
      this.#parts.pods.accept(undefined, last);
      this.#parts.pods.accept(last, undefined);
    } else if (!this.#gone.has(uid)) {
      this.#needed.set(uid, monotonicNow());
      if (!entry.pod) this.#reads.add(uid);
    }
  }

  /** Whether the pod is cached now. If it is not found, the watch has yet to show its deletion. */
  async #read(uid: string): Promise<boolean> {
    const { api, pods } = this.#parts;
    const wanted = this.reflector.items.get(uid);
    if (!wanted) return !this.#gone.has(uid) || pods.get(uid) !== undefined;
    if (wanted.pod) return true;
    const pod = await api.get<Pod>(pathOf(PODS, { namespace: namespaceOf(wanted), name: wanted.name }));
    const entry = this.reflector.items.get(uid);
    if (entry && !entry.pod && pod?.metadata.uid === uid && !this.#isStopped) {
      entry.pod = pods.slim(pod);
      pods.accept(undefined, entry.pod);
    }
    return entry?.pod !== undefined || pods.get(uid) !== undefined;
  }

  /** Its names stay in the index for as long as the cache would have remembered it. */
  #remember(entry: Entry, last: SlimPod | undefined): void {
    const { uid } = entry;
    this.#gone.set(uid, entry);
    setTimeout(() => this.#forget(uid), REMEMBER_POD_MS).unref();
    if (last) this.#lastStates.set(uid, last);
    const [oldest = ''] = this.#lastStates.keys();
    if (this.#lastStates.size > MAX_LAST_STATES) this.#lastStates.delete(oldest);
    if (this.#needed.delete(uid)) this.#want(entry);
  }

  #forget(uid: string): void {
    const entry = this.#gone.get(uid);
    if (entry) this.#byName.move(entry, namesOf(entry), []);
    this.#gone.delete(uid);
    this.#lastStates.delete(uid);
  }

  /** Brings in the peers of new leaders, and one pod of each workload that may be behind an untraced Lease. */
  #survey(): void {
    this.#sweep();
    const untraced = new Set([...this.#untraced].filter(this.#parts.isStamped));
    this.#untraced.clear();
    const newest = new Map<string, Entry>();
    for (const entry of this.reflector.items.values()) {
      if (!entry.pod && this.#leading.has(entry.workload)) this.#want(entry);
      if (untraced.size > 0 && untraced.has(namespaceOf(entry))) newest.set(entry.workload, entry);
    }
    for (const entry of newest.values()) this.#want(entry);
  }

  #sweep(): void {
    const now = monotonicNow();
    // Without the pods that should take a vacant lock, nobody could say that none does.
    const isUntaken = (key: string): boolean => {
      const election = this.#parts.locks.election(key);
      return election.length > 0 && isVacant(election, now);
    };
    for (const [workload, { at, keys }] of this.#leading)
      if (now - at > UNNEEDED_MS && !keys.some(isUntaken)) this.#leading.delete(workload);
    for (const [uid, at] of this.#needed) {
      const entry = this.reflector.items.get(uid);
      if (!entry?.pod) continue;
      if (this.#isNeeded(entry) || this.#parts.isPinned(entry.pod)) this.#needed.set(uid, now);
      else if (now - at > UNNEEDED_MS) {
        this.#needed.delete(uid);
        this.#parts.pods.drop(entry.pod);
        entry.pod = undefined;
      }
    }
  }
}

function namesOf({ name, aliases = [] }: Entry): string[] {
  return [name, ...aliases];
}

function namespaceOf({ workload }: Entry): string {
  return workload.slice(0, workload.indexOf('/'));
}
