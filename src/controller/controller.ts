/**
 * The controller's loop: it turns each change in the cache into work for the queues. Every replica does all of it, with
 * no election, because each write is idempotent or carries a resourceVersion. Nothing is decided before every watch has
 * listed. It promises no speed, nor that it sees every end of a pod: a lock that it misses expires as usual.
 */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Config } from '../model/config/schema.ts';
import type { Reach } from '../fence/rules/endpoint-slice.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import { noteMirrorDeletion } from '../after-exit/mirror-pods.ts';
import { startOf } from '../holder/rules/claim.ts';
import { type LeaseWrite, stampWrite } from '../holder/rules/stamping.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import { isMereRenewal } from '../model/locks/renewals.ts';
import type { Lease, Pod } from '../model/kubernetes.ts';
import type { Bid } from '../handover/rules/bid.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { createMetrics } from '../observe/metrics.ts';
import { Reporter } from '../observe/reporter.ts';
import { ClusterCache } from '../cluster/cache/cluster.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Targets } from '../cluster/cache/targets.ts';
import type { Context } from './context.ts';
import { Fencing } from '../fence/fencing.ts';
import { registerGauges } from './gauges.ts';
import { Exits } from '../after-exit/releaser.ts';
import { reconcileLeader, Rewrites } from '../hook/leaders.ts';
import { Marks } from '../hook/marks.ts';
import { Vacancies } from '../observe/vacancies.ts';
import { Waker } from './waker.ts';
import { Histories } from '../observe/histories.ts';
import { Holders } from '../holder/holders.ts';
import { Labeller } from '../holder/labeller.ts';
import { type Bidder, Bids } from '../offer/bids.ts';
import { Offers } from '../offer/offers.ts';
import { Queue } from '../cluster/queue.ts';
import type { Call } from '../offer/held-bids.ts';
import { FencedLocks } from '../fence/fenced-locks.ts';
import { StepDowns } from '../inject/step-downs.ts';
import { Removal } from '../removal/removal.ts';
import { injectionOutcomeOf } from '../inject/rules/outcome.ts';

/** The resync catches what no watch shows, such as a new RBAC right. It works from the cache, so it makes few calls. */
const RESYNC_MS = 30_000;

export interface ControllerOptions {
  api: Api;
  config: Config;
  log: Logger;
  registry: Registry;
  /** Without it, the Fence has no backup. */
  installNamespace?: string;
  /** The ConfigMap there whose `targets` to follow. */
  configMap?: string;
}

export class Controller {
  /** Whether every watch has listed once, or was forbidden in its namespace. */
  ready = false;
  readonly stepDowns: StepDowns;

  readonly #context: Context;
  readonly #marks: Marks;
  readonly #labeller: Labeller;
  readonly #offers: Offers;
  readonly #fencedLocks: FencedLocks;
  readonly #bids: Bids;
  readonly #histories: Histories;
  /** `leaders` takes a pod's UID, and `exits` and `labels` a lock's key. */
  readonly #queues: Record<'leaders' | 'exits' | 'labels' | 'offers' | 'fenced' | 'finalizers', Queue> & {
    wake: Queue<number>;
  };
  readonly #rewrites = new Rewrites();
  readonly #stop = new AbortController();

  constructor({ api: unconfined, config, log, registry, installNamespace, configMap }: ControllerOptions) {
    const cache = new ClusterCache(unconfined, config, log, {
      installNamespace,
      configMap,
      alsoKeep: injectionOutcomeOf,
    });
    const api = cache.readable.confine(unconfined);
    const metrics = createMetrics(registry);
    const reporter = new Reporter(api, log, metrics);
    const removal = new Removal({ api, config, log, cache, installNamespace });
    const context = {
      api,
      config,
      log,
      cache,
      metrics,
      reporter,
      removal,
      fence: new Fencing({ api, config, log, cache, installNamespace, holds: removal.fence }),
      holders: new Holders(api, config, cache),
    };
    const [vacancies, waker] = [new Vacancies(context), new Waker(context)];
    const exits = new Exits(context, vacancies);
    this.#context = context;
    this.#marks = new Marks(context);
    this.#labeller = new Labeller({ ...context, answers: context.holders.answers });
    this.#fencedLocks = new FencedLocks(context, vacancies);
    this.#offers = new Offers(context, this.#fencedLocks);
    this.#bids = new Bids(context, this.#offers);
    this.stepDowns = new StepDowns({ ...context, warnOfPod: reporter.warnOfPod.bind(reporter) }, registry);
    this.#queues = {
      leaders: new Queue(
        (uid) => reconcileLeader(context, uid, this.#rewrites),
        log.child({ work: 'leader' }),
      ),
      exits: new Queue((key) => exits.reconcile(key), log.child({ work: 'exit' })),
      labels: new Queue(
        async (key) => (removal.uninstalling ? undefined : this.#labeller.reconcile(key)),
        log.child({ work: 'label' }),
      ),
      offers: this.#offers.queue,
      fenced: this.#fencedLocks.queue,
      wake: new Queue((rule) => waker.wake(rule), log.child({ work: 'wake' })),
      finalizers: removal.queue,
    };
    registerGauges(registry, cache, config);
    context.fence.registerGauges(registry);
    this.#listen(vacancies, waker);
    // It listens last, so that the work of a handover is under way before it is recorded.
    this.#histories = new Histories(context, registry);
  }

  #listen(vacancies: Vacancies, waker: Waker): void {
    const { cache } = this.#context;
    cache.on('pod', (pod) => {
      // A shim or a successor may be waiting for what follows from a deletion or an exit.
      this.#queues.leaders.hurry(pod.metadata.uid);
      for (const key of cache.locks.keysPointingTo(pod)) {
        this.#queues.exits.hurry(key);
        if (cache.locks.lease(key)?.offer) this.#queues.offers.hurry(key);
      }
      this.#onPod(pod);
    });
    cache.on('leader', (uid) => {
      this.#queues.leaders.add(uid);
      this.#offers.resync();
    });
    cache.on('fence', () => {
      this.#offers.resync();
      this.#fencedLocks.resync();
    });
    cache.on('lock', (before, after) => {
      this.#onLock(before, after);
      this.#offers.onLock(before, after);
      vacancies.onLock(before, after);
      for (const rule of waker.triggered(before, after)) this.#queues.wake.add(rule);
    });
  }

  get targets(): Targets {
    return this.#context.cache.targets;
  }

  /** Resolves once it is ready, which may be never. */
  async start(): Promise<void> {
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    await Promise.all([this.#context.cache.start(signal), this.#context.fence.watch(signal)]);
    if (signal.aborted) return;

    this.ready = true;
    // Leaders get few workers, so that writing a thousand of them at start does not delay a release.
    for (const [name, queue] of Object.entries(this.#queues)) {
      queue.setConcurrency(['exits', 'offers', 'fenced'].includes(name) ? 16 : 4);
    }
    this.#context.fence.start();
    this.#histories.start(signal);
    this.stepDowns.start(signal);
    this.#resync();
    const timer = setInterval(() => this.ready && this.#resync(), RESYNC_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
  }

  /**
   * Call it at SIGTERM, and `stop` once it has resolved. From `drained` on, it only watches pods and takes finalizers
   * off, since it would otherwise undo the work of the replicas that follow it with other settings.
   */
  async finishRemoval(drained: Promise<unknown> | undefined): Promise<void> {
    const signalledAt = monotonicNow();
    await drained;
    if (!this.ready) return;
    this.#stopWork();
    await this.#context.removal.finish(signalledAt);
  }

  stop(): void {
    this.#stop.abort();
    this.#stopWork();
  }

  #stopWork(): void {
    this.ready = false;
    this.#context.fence.stop();
    for (const queue of Object.values(this.#queues)) queue.setConcurrency(0);
  }

  apiServers(): Reach[] {
    return this.#context.fence.servers.reach();
  }

  onPodDelete(pod: Pod, username: string): void {
    noteMirrorDeletion(this.#context, pod, username);
  }

  /** The Lease to store in place of the one that is being written. */
  stamp(write: LeaseWrite): Lease {
    return stampWrite(write, (uid) => {
      const known = this.#context.cache.pods.get(uid);
      return known !== undefined && !mayBeAlive(known.pod);
    });
  }

  handOver(bid: Bid, bidder: Bidder | undefined, call: Call): Promise<Lease> {
    return this.ready ? this.#bids.answer(bid, bidder, call) : Promise.resolve(bid.lease);
  }

  #onPod(pod: Pod): void {
    const { locks, pods } = this.#context.cache;
    this.#queues.leaders.add(pod.metadata.uid);
    for (const key of locks.keysPointingTo(pod)) {
      this.#queues.exits.add(key);
      // The pod may have begun or ceased to be another pod's rival for this lock.
      for (const lock of locks.election(key)) this.#updateLeaders(pods.pointedToBy(lock));
    }
    this.#updateWaitersBeside(pod);
  }

  /** The pod may be the successor that a leader waits for, or show that none will come. */
  #updateWaitersBeside({ metadata }: Pod): void {
    const { locks, pods } = this.#context.cache;
    const waiters = locks.offered().flatMap((lease) => pods.pointedToBy(lease));
    this.#updateLeaders(waiters.filter(({ pod }) => pod.metadata.namespace === metadata.namespace));
  }

  #onLock(before: Lock | undefined, after: Lock | undefined): void {
    const { pods } = this.#context.cache;
    if (after && this.ready) this.#marks.notice(after);
    if (after && this.#labeller.mayLabel(before, after)) this.#queues.labels.add(lockKey(after));
    const suspects = [before, after].flatMap((lock) => (lock ? pods.pointedToBy(lock) : []));
    if (after && suspects.length > 0) this.#queues.exits.add(lockKey(after));
    if (before?.holder !== after?.holder) for (const { pod } of suspects) this.#updateWaitersBeside(pod);
    // Renewals are skipped: a Leader lists all of a pod's locks, so checking it at each would take quadratic time. The
    // exception is a pod's first renewal, by which it can take over the lock of an earlier pod with its name.
    const isFirst = ({ pod }: KnownPod): boolean => (before?.renewedAt ?? 0) < (startOf(pod) ?? Infinity);
    this.#updateLeaders(
      before && after && isMereRenewal(before, after) ? suspects.filter(isFirst) : suspects,
    );
  }

  #updateLeaders(pods: KnownPod[]): void {
    for (const { pod } of pods) this.#queues.leaders.add(pod.metadata.uid);
  }

  #resync(): void {
    const { cache, fence } = this.#context;
    for (const lease of cache.locks.leases()) {
      this.#marks.notice(lease);
      if (lease.watched) this.#queues.labels.add(lockKey(lease));
    }
    for (const { pod } of cache.pods.all()) this.#onPod(pod);
    for (const uid of cache.leaders.keys()) this.#queues.leaders.add(uid);
    this.#offers.resync();
    this.#fencedLocks.resync();
    fence.resync();
    this.#histories.resync();
  }
}
