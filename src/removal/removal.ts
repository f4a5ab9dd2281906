/**
 * Makes it safe to delete the install at any moment. A pod is fenced, or may offer its locks, only once its finalizer
 * is on the objects that guard it, and the API server enforces those for as long as they exist. If they are deleted,
 * the replicas take the finalizers off during their own shutdown. If they cannot, the objects stay, which is safe, and
 * `lease-handoff uninstall` finishes the job.
 *
 * holds.ts puts a pod's finalizer on, flights.ts tells when that pod is over, and sweep.ts takes it off.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../model/config/schema.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import { Queue } from '../cluster/queue.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { hasStatus } from '../cluster/client/errors.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import type { Pod } from '../model/kubernetes.ts';
import { FENCE_POLICY, GATE_POLICY, PRODUCT } from '../model/names.ts';
import { isDeleting } from '../model/pods.ts';
import { Flights } from './flights.ts';
import { Holds } from './holds.ts';
import { cleanLeases } from './leftovers.ts';
import { allOf, readObjects, type Scope } from './objects.ts';
import { isHeld, podsOn } from './rules/finalizers.ts';
import { emptyUnusedFence, holdSupport, isRemoving, letGoOfSupport, sweepPods } from './sweep.ts';

/** A pod's end and a deletion start a sweep by themselves. This is for what no watch shows. */
const POLL_MS = 10_000;
const REMOVING_POLL_MS = 1000;
/** A token stops working 60 s after its account's deletion. The Deployment's grace period is a little longer. */
const LINGER_MS = 60_000;

interface Parts {
  api: Api;
  config: Config;
  log: Logger;
  cache: ClusterCache;
  /** Without it, nothing is swept. */
  installNamespace?: string;
}

export class Removal {
  readonly fence: Holds;
  readonly queue: Queue;
  /** The install's account is being deleted. Leases are then cleaned, and must not be labelled again. */
  uninstalling = false;

  readonly #parts: Parts;
  readonly #gate: Holds;
  readonly #flights: Flights;
  readonly #scope: Scope | undefined;
  /** As of the last sweep. */
  #inFlight = new Set<string>();
  #removing = false;
  #stopping = false;

  constructor(parts: Parts) {
    const { api, cache, config, log, installNamespace } = parts;
    const { namespaces } = config;
    this.#parts = parts;
    this.fence = new Holds(api, cache, FENCE_POLICY);
    this.#gate = new Holds(api, cache, GATE_POLICY);
    this.#flights = new Flights(api, namespaces, (uid) => cache.pods.get(uid));
    this.#scope = installNamespace
      ? { installNamespace, namespaces, hasRoles: namespaces.length > 0 }
      : undefined;
    this.queue = new Queue(() => this.#sweep(), log.child({ work: 'finalizers' }));
    // An earlier replica may have left some.
    this.queue.add(PRODUCT);
    cache.on('pod', (pod) => this.#onPod(pod));
    cache.on('guard', () => this.#onGuard());
    cache.on('fence', () => this.#onGuard());
  }

  /** Whether the gate will stay for as long as this pod could offer a lock. */
  async holdGate(pod: Pod): Promise<boolean> {
    try {
      if (mayBeAlive(pod)) await this.#gate.hold(pod.metadata.uid);
      return true;
    } catch (error) {
      this.#parts.log.warn({ cause: (error as Error).message }, 'could not put a finalizer on the gate');
      return false;
    }
  }

  /** Resolves once no deletion is waiting for this replica, or its time is up. */
  async finish(signalledAt: number): Promise<void> {
    const { log } = this.#parts;
    this.#stopping = true;
    do {
      const error = await this.#sweep().then(
        () => undefined,
        (cause: unknown) => cause as Error,
      );
      if (!this.#removing) return;
      if (error) log.warn({ cause: error.message }, 'could not take finalizers off');
      await sleep(REMOVING_POLL_MS);
    } while (monotonicNow() - signalledAt < LINGER_MS);
    log.warn({ pods: [...this.#inFlight] }, `the removal is not finished: run "${PRODUCT} uninstall"`);
  }

  #onPod(pod: Pod): void {
    const { cache } = this.#parts;
    const { uid } = pod.metadata;
    const isOver = !mayBeAlive(pod) || cache.pods.get(uid)?.goneAt !== undefined;
    if (isOver && this.#inFlight.has(uid)) this.queue.add(PRODUCT);
    // Holding now keeps these writes out of the handover. If it fails, raising the fence tries again, and says why.
    const willAsk = !isOver && isDeleting(pod) && cache.leaders.get(uid)?.spec.release === 'before-stop';
    if (willAsk && cache.fenceInPlace && !this.#stopping) this.fence.hold(uid).catch(() => undefined);
  }

  #onGuard(): void {
    const { cache } = this.#parts;
    const guards = [FENCE_POLICY, GATE_POLICY].map((name) => cache.guard(name));
    const objects = [cache.fence, ...guards.flatMap(({ policy, binding }) => [policy, binding])];
    const isNews = objects.flatMap(podsOn).some((uid) => !this.#inFlight.has(uid));
    if (isNews || objects.some(isDeleting)) this.queue.add(PRODUCT);
  }

  async #sweep(): Promise<number | undefined> {
    const { api, log } = this.#parts;
    if (!this.#scope) return undefined;
    const objects = await readObjects(api, this.#scope).catch((error: unknown) => {
      // The rights are gone: nothing was held, or the other replica has finished.
      if (hasStatus(error, 401, 403)) this.#removing = false;
      throw error;
    });
    this.uninstalling ||= isDeleting(objects.account?.object);
    this.#removing = isRemoving(objects);
    const inFlight = await sweepPods(api, objects, this.#flights);
    this.#inFlight = new Set(inFlight.map(({ uid }) => uid));
    if (inFlight.length > 0) {
      await holdSupport(api, objects, inFlight);
      return this.#removing ? REMOVING_POLL_MS : POLL_MS;
    }
    if (!allOf(objects).some(({ object }) => isHeld(object))) return undefined;

    // What stays on a Lease or a Namespace is harmless, so a failure here must not hold the removal up.
    const warn = (error: unknown): void =>
      log.warn({ cause: (error as Error).message }, 'could not clean up');
    await emptyUnusedFence(api, objects, this.#scope.installNamespace).catch(warn);
    if (this.uninstalling) await cleanLeases(api, this.#scope.namespaces).catch(warn);
    await letGoOfSupport(api, objects);
    this.#removing = false;
    return undefined;
  }
}
