import { EventEmitter } from 'node:events';
import type { Logger } from 'pino';
import { type Config, hasFence } from '../../model/config/schema.ts';
import { type AnnotatedKind, type Lock, lockKey } from '../../model/locks/lock.ts';
import { NODE_LEASE_NAMESPACE, readAnnotated, readLease } from '../../model/locks/read.ts';
import { BACKUP_POLICY, ELECTION_LABEL, FENCE_NAME, FENCE_POLICY, GATE_POLICY } from '../../model/names.ts';
import type { Namespaced, Pod, Stored } from '../../model/kubernetes.ts';
import type { Fence, Leader } from '../../model/records.ts';
import { type Api, METADATA_ONLY } from '../client/api.ts';
import {
  FENCES,
  LEADERS,
  LEASES,
  LOCKS,
  NAMESPACES,
  PODS,
  POLICIES,
  POLICY_BINDINGS,
  type Resource,
} from '../client/paths.ts';
import { type AnyReflector, Reflector, type Source } from '../client/reflector.ts';
import { LockCache } from './locks.ts';
import { PodCache } from './pods.ts';
import { type InstallLocation, Targets } from './targets.ts';
import { ReadableNamespaces } from './readable.ts';
import { isStaying } from '../../model/pods.ts';

interface Changes {
  pod: [Pod];
  lock: [before: Lock | undefined, after: Lock | undefined];
  leader: [uid: string];
  fence: [];
  /** One of our policies or bindings. */
  guard: [];
  installNamespace: [];
}

interface CachedGuard {
  policy?: Stored;
  binding?: Stored;
}

/** All that the controller watches. It may lag, so whatever frees a lock is read again first. */
export class ClusterCache extends EventEmitter<Changes> {
  readonly pods: PodCache;
  readonly locks = new LockCache();
  /** By name, which is the pod's UID. */
  readonly leaders = new Map<string, Leader>();
  readonly targets: Targets;
  readonly readable = new ReadableNamespaces(() => this.reflectors);
  fence: Fence | undefined;
  /** The install's Namespace, which holds the Fence's backup. */
  installNamespace: Stored | undefined;

  /** By the name that a policy and its binding share. */
  readonly #guards = new Map<string, CachedGuard>();
  /** The watches that do not depend on the targets. */
  readonly #fixedWatches: AnyReflector[] = [];
  readonly #api: Api;
  readonly #log: Logger;

  constructor(
    api: Api,
    config: Config,
    log: Logger,
    options: InstallLocation & { alsoKeep?: (pod: Pod) => object } = {},
  ) {
    super();
    const { installNamespace, configMap, alsoKeep } = options;
    this.#api = api;
    this.#log = log;
    const { locks } = this;
    const holdsLock = (uid: string): boolean =>
      locks.keysStampedBy(uid).some((key) => locks.lease(key)?.holder);
    this.pods = new PodCache([], (pod) => this.emit('pod', pod), { alsoKeep, holdsLock });
    this.targets = new Targets(api, config, log, { installNamespace, configMap, pods: this.pods, locks });
    const namespaces = config.namespaces.length > 0 ? [...new Set(config.namespaces)] : [undefined];
    for (const namespace of namespaces) {
      this.#watchLabelledPods(namespace);
      this.#watchLeases(namespace);
    }
    for (const namespace of new Set(config.configMapLocks)) this.#watchAnnotated('ConfigMap', namespace);
    for (const namespace of new Set(config.endpointsLocks)) this.#watchAnnotated('Endpoints', namespace);
    this.#watchLeaders();
    if (config.preStop.enabled) this.#watchPolicy(GATE_POLICY);
    if (hasFence(config)) this.#watchFence();
    if (hasFence(config) && installNamespace) this.#watchBackup(installNamespace);
  }

  get reflectors(): AnyReflector[] {
    return [...this.#fixedWatches, ...this.targets.reflectors];
  }

  /**
   * Since when the watches of labelled pods and of Leases have run without a break, on the monotonic clock. Undefined
   * while one is broken. The others do not count: one that is forbidden stays broken, and those of targets open
   * whenever a target or a namespace comes.
   */
  get contactSince(): number | undefined {
    const watches = this.#fixedWatches.filter(
      ({ resource, setAside }) => !setAside && (resource === 'pods' || resource === 'leases'),
    );
    const since = Math.max(...watches.map(({ unbrokenSince }) => unbrokenSince ?? Infinity));
    return Number.isFinite(since) ? since : undefined;
  }

  /** Resolves once every watch has listed, or is set aside. */
  async start(signal: AbortSignal): Promise<void> {
    for (const reflector of this.#fixedWatches) void reflector.run(signal);
    await Promise.all(this.#fixedWatches.map(({ synced }) => synced));
    // A target with no selector keeps the pods that locks point to. Listed before those, each would be read again.
    await this.targets.start(signal);
  }

  guard(name: string): CachedGuard {
    return this.#guards.get(name) ?? {};
  }

  /**
   * Whether the Fence, its policy and the binding exist, and none is being deleted. Only a refused write proves that
   * the fence works.
   */
  get fenceInPlace(): boolean {
    return isStaying(this.fence) && this.#isInPlace(FENCE_POLICY);
  }

  get backupInPlace(): boolean {
    return this.installNamespace !== undefined && this.#isInPlace(BACKUP_POLICY);
  }

  get gateInPlace(): boolean {
    return this.#isInPlace(GATE_POLICY);
  }

  #isInPlace(name: string): boolean {
    const { policy, binding } = this.guard(name);
    return isStaying(policy) && isStaying(binding);
  }

  #watchLabelledPods(namespace: string | undefined): void {
    this.#watch({
      resource: PODS,
      namespace,
      selectors: { labelSelector: ELECTION_LABEL },
      project: this.pods.slim,
      onChange: (before, after, last) => this.pods.accept(before, after, last),
    });
  }

  #watchLeases(namespace: string | undefined): void {
    const selectors = { fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}` };
    this.#watch({ resource: LEASES, namespace, selectors, project: readLease, onChange: this.#onLock });
  }

  #watchAnnotated(kind: AnnotatedKind, namespace: string): void {
    const project = (raw: Namespaced): Lock | undefined => readAnnotated(kind, raw, Date.now());
    this.#watch({
      resource: LOCKS[kind],
      namespace,
      listHeaders: METADATA_ONLY,
      project,
      onChange: this.#onLock,
    });
  }

  readonly #onLock = (before: Lock | undefined, after: Lock | undefined): void => {
    // Listeners get the cache's own copies, since only those carry the times at which renewals were seen.
    const stored = (lock: Lock | undefined): Lock | undefined =>
      lock && this.locks.election(lockKey(lock)).find(({ uid }) => uid === lock.uid);
    const previous = stored(before) ?? before;
    this.locks.accept(before, after);
    this.targets.onLock(previous, after);
    this.emit('lock', previous, stored(after));
  };

  #watchLeaders(): void {
    this.#watch({
      resource: LEADERS,
      project: withoutManagedFields<Leader>,
      onChange: (before, after) => {
        const name = (after ?? before)?.metadata.name ?? '';
        if (after) this.leaders.set(name, after);
        else this.leaders.delete(name);
        this.emit('leader', name);
      },
    });
  }

  #watchFence(): void {
    this.#watchOne(FENCES, FENCE_NAME, (fence) => {
      this.fence = fence;
      this.emit('fence');
    });
    this.#watchPolicy(FENCE_POLICY);
  }

  #watchBackup(name: string): void {
    this.#watchOne(NAMESPACES, name, (namespace) => {
      this.installNamespace = namespace;
      this.emit('installNamespace');
    });
    this.#watchPolicy(BACKUP_POLICY);
  }

  #watchPolicy(name: string): void {
    for (const [part, kind] of Object.entries({ policy: POLICIES, binding: POLICY_BINDINGS })) {
      this.#watchOne(kind, name, (object) => {
        this.#guards.set(name, { ...this.guard(name), [part]: object });
        this.emit('guard');
      });
    }
  }

  #watchOne(resource: Resource, name: string, onChange: (object: Stored | undefined) => void): void {
    this.#watch({
      resource,
      selectors: { fieldSelector: `metadata.name=${name}` },
      project: withoutManagedFields<Stored>,
      onChange: (_before, after) => onChange(after),
    });
  }

  #watch<Raw extends Stored, T>(source: Source<Raw, T>): void {
    this.#fixedWatches.push(new Reflector(this.#api, source, this.#log));
  }
}

function withoutManagedFields<T extends Stored>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
