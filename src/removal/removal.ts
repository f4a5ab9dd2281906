/**
 * Makes it safe to delete the install at any moment. A pod is fenced, or may offer its locks, only once a finalizer is
 * on each object that guards it, and the API server enforces those for as long as they exist. If they are deleted, the
 * replicas take the finalizers off during their own shutdown. If they cannot, the objects stay, which is safe, and
 * `lease-handoff uninstall` finishes the job.
 *
 * rules/finalizers.ts names the finalizers, holds.ts puts them on, flights.ts tells when a pod is over, and sweep.ts
 * takes them off.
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
import { parseTime } from '../model/time.ts';
import { Flights } from './flights.ts';
import { Holds } from './holds.ts';
import { cleanLeases } from './leftovers.ts';
import { allOf, type Objects, readObjects, type Scope } from './objects.ts';
import { finalizerOf, holdOf, isHeld, ourFinalizers, podsOn } from './rules/finalizers.ts';
import { emptyUnusedFence, holdSupport, isRemoving, letGoOfSupport, sweepPods } from './sweep.ts';

/** A pod's end starts no sweep, which would compete with the next handover. Only a deletion is waiting for one. */
const POLL_MS = 10_000;
const REMOVING_POLL_MS = 1000;
/** A token stops working 60 s after its account's deletion. The Deployment's grace period is a little longer. */
const LINGER_MS = 60_000;
/** Handovers come in runs, as in a drain, and only the first of a run has to wait for the hold. */
const KEEP_HOLD_MS = 30_000;
/** The last pod's end starts its release too. Cleaning its Lease first would put its holder back, and end our rights. */
const LAST_RELEASE_MS = 3000;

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
  #inFlight: string[] = [];
  #inFlightAt = -Infinity;
  #removing = false;
  /** Those on the policies and bindings, as the cache last showed them. */
  #finalizers: string[] = [];
  #holdUsedAt = monotonicNow();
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
    cache.on('pod', ({ metadata }) => this.#onPod(metadata.uid));
    cache.on('guard', () => this.#onGuard());
    cache.on('fence', () => this.#onGuard());
  }

  /** Whether the gate will stay for as long as this pod could offer a lock. */
  async holdGate(pod: Pod): Promise<boolean> {
    try {
      if (mayBeAlive(pod)) await this.#gate.hold(finalizerOf(pod.metadata.uid));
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
    log.warn({ pods: this.#inFlight }, `the removal is not finished: run "${PRODUCT} uninstall"`);
  }

  /** Holding now keeps these writes out of the handover. If it fails, raising the fence tries again, and says why. */
  #onPod(uid: string): void {
    const { fence, fenceInPlace } = this.#parts.cache;
    if (!fence || !fenceInPlace || this.#stopping || !this.#willAsk(uid)) return;
    this.#holdUsedAt = monotonicNow();
    this.fence.hold(holdOf(fence)).catch(() => undefined);
  }

  /** Whether the pod is about to be fenced. One on a lost node stops counting when its grace period ends. */
  #willAsk(uid: string): boolean {
    const { leaders, pods } = this.#parts.cache;
    const pod = pods.get(uid)?.pod;
    if (!pod || leaders.get(uid)?.spec.release !== 'before-stop') return false;
    return mayBeAlive(pod) && (parseTime(pod.metadata.deletionTimestamp) ?? 0) > Date.now();
  }

  /** A new finalizer starts a sweep at once, because until then nothing holds what a removal needs. */
  #onGuard(): void {
    const { cache } = this.#parts;
    const guards = [FENCE_POLICY, GATE_POLICY].map((name) => cache.guard(name));
    const objects = guards.flatMap(({ policy, binding }) => [policy, binding]);
    const known = this.#finalizers;
    this.#finalizers = objects.flatMap(ourFinalizers);
    const isNews = this.#finalizers.some((finalizer) => !known.includes(finalizer));
    if (isNews) this.#holdUsedAt = monotonicNow();
    if (isNews || [cache.fence, ...objects].some(isDeleting)) this.queue.add(PRODUCT);
  }

  /** A replica that stops keeps none, since no other may follow it. */
  #keepsHold({ fence, entries }: Objects): boolean {
    const leaders = [...this.#parts.cache.leaders.keys()];
    if (podsOn(entries?.object).length > 0 || leaders.some((uid) => this.#willAsk(uid)))
      this.#holdUsedAt = monotonicNow();
    if (this.#removing || this.#stopping || !isHeld(fence.policy?.object)) return false;
    return monotonicNow() - this.#holdUsedAt < KEEP_HOLD_MS;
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
    const keepHold = this.#keepsHold(objects);
    const inFlight = await sweepPods(api, objects, this.#flights, { keepHold });
    this.#inFlight = inFlight.map(({ uid }) => uid);
    if (inFlight.length > 0) this.#inFlightAt = monotonicNow();
    if (inFlight.length > 0 || keepHold) {
      await holdSupport(api, objects, inFlight);
      return this.#removing ? REMOVING_POLL_MS : POLL_MS;
    }
    if (!allOf(objects).some(({ object }) => isHeld(object))) return undefined;
    if (this.uninstalling && monotonicNow() - this.#inFlightAt < LAST_RELEASE_MS) return REMOVING_POLL_MS;

    // What stays on a Lease or a Namespace is harmless, so a failure here must not hold the removal up.
    const warn = (error: unknown): void =>
      log.warn({ cause: (error as Error).message }, 'could not clean up');
    await emptyUnusedFence(api, objects, this.#scope.installNamespace).catch(warn);
    if (this.uninstalling) await cleanLeases(api, this.#scope.namespaces).catch(warn);
    await letGoOfSupport(api, objects);
    this.#removing = false;
    // A replica whose cache lags may put the old hold back on meanwhile, which would not look new.
    return POLL_MS;
  }
}
