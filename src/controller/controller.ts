/**
 * Puts the controller's parts together, and starts and stops them. Nothing is decided before every watch has listed. It
 * promises no speed, nor that it sees every end of a pod: a lock that it misses expires as usual.
 */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Targets } from '../cluster/cache/targets.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { outages } from '../cluster/client/outages.ts';
import { Queue } from '../cluster/queue.ts';
import { Fencing } from '../fence/fencing.ts';
import type { Reach } from '../fence/rules/endpoint-slice.ts';
import { type Bidder, Bids } from '../handover/bids.ts';
import type { Call } from '../handover/held-bids.ts';
import { tidyLeftovers } from '../handover/leftovers.ts';
import { noteMirrorDeletion } from '../handover/mirror-pods.ts';
import { Handovers } from '../handover/reconciler.ts';
import type { Bid } from '../handover/rules/sign-off.ts';
import { Holders } from '../holder/holders.ts';
import { Labeller } from '../holder/labeller.ts';
import { type LeaseWrite, stampWrite } from '../holder/rules/stamping.ts';
import { injectionOutcomeOf } from '../inject/rules/outcome.ts';
import { StepDowns } from '../inject/step-downs.ts';
import type { Config } from '../model/config/schema.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import type { Lease, Pod } from '../model/kubernetes.ts';
import { lockKey } from '../model/locks/lock.ts';
import { HandoverObserver } from '../observe/observer.ts';
import { Removal } from '../removal/removal.ts';
import { registerGauges } from './gauges.ts';
import { Waker } from './waker.ts';
import { Silences } from '../handover/silences.ts';

/** The resync catches what no watch shows, such as a new RBAC right. It works from the cache, so it makes few calls. */
const RESYNC_MS = 30_000;
/** For work that nobody waits for. */
const WORKERS = 4;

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
  readonly silences: Silences;

  readonly #cache: ClusterCache;
  readonly #holders: Holders;
  readonly #removal: Removal;
  readonly #fence: Fencing;
  readonly #observer: HandoverObserver;
  readonly #handovers: Handovers;
  readonly #bids: Bids;
  readonly #labels: Queue;
  readonly #queues: { setConcurrency(slots: number): void }[];
  readonly #followOutages: (stop: AbortSignal) => Promise<void>;
  readonly #stop = new AbortController();

  constructor({ api: unconfined, config, log, registry, installNamespace, configMap }: ControllerOptions) {
    const cache = new ClusterCache(unconfined, config, log, {
      installNamespace,
      configMap,
      alsoKeep: injectionOutcomeOf,
    });
    const api = cache.readable.confine(unconfined);
    const holders = new Holders(api, config, cache);
    const removal = new Removal({ api, config, log, cache, installNamespace });
    const fence = new Fencing({ api, config, log, cache, installNamespace, holds: removal.fence });
    const observer = new HandoverObserver({ api, log, cache, holders, registry });
    const holdGate = (pod: Pod): Promise<boolean> => removal.holdGate(pod);
    const silences = (this.silences = new Silences({ api, config, log, cache }));
    const handovers = new Handovers({
      api,
      config,
      log,
      cache,
      holders,
      silences,
      fence,
      holdGate,
      observer,
    });
    [this.#cache, this.#holders, this.#removal, this.#fence] = [cache, holders, removal, fence];
    [this.#observer, this.#handovers] = [observer, handovers];
    this.#bids = new Bids({ api, config, cache, handovers });
    this.stepDowns = new StepDowns(
      { api, config, log, cache, warnOfPod: observer.warnOfPod.bind(observer) },
      registry,
    );
    this.#labels = this.#label(new Labeller({ api, config, cache, answers: holders.answers }), log);
    const wake = this.#wake(new Waker({ api, log, rules: config.wake, registry }), log);
    this.#queues = [this.#labels, wake, tidyLeftovers(api, cache, log), removal.queue];
    this.#followOutages = (stop) => outages.follow(unconfined, log, stop);
    registerGauges(registry, cache, config);
    fence.registerGauges(registry);
  }

  #label(labeller: Labeller, log: Logger): Queue {
    const label = async (key: string): Promise<undefined> =>
      this.#removal.uninstalling ? undefined : labeller.reconcile(key);
    const queue = new Queue(label, log.child({ work: 'label' }));
    this.#cache.on('lock', (before, after) => {
      if (after && labeller.mayLabel(before, after)) queue.add(lockKey(after));
    });
    return queue;
  }

  #wake(waker: Waker, log: Logger): Queue<number> {
    const queue = new Queue((rule: number) => waker.wake(rule), log.child({ work: 'wake' }));
    this.#cache.on('lock', (before, after) => {
      for (const rule of waker.triggered(before, after)) queue.add(rule);
    });
    return queue;
  }

  get targets(): Targets {
    return this.#cache.targets;
  }

  /** Resolves once it is ready, which may be never. */
  async start(): Promise<void> {
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    void this.#followOutages(signal);
    await Promise.all([this.#cache.start(signal), this.#fence.watch(signal)]);
    if (signal.aborted) return;

    this.ready = true;
    this.#handovers.start();
    for (const queue of this.#queues) queue.setConcurrency(WORKERS);
    this.#fence.start();
    this.#observer.start(signal);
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
    await Promise.all([this.#fence.leave(), this.#removal.finish(signalledAt)]);
  }

  stop(): void {
    this.#stop.abort();
    this.#stopWork();
  }

  #stopWork(): void {
    this.ready = false;
    this.#handovers.stop();
    this.#fence.stop();
    for (const queue of this.#queues) queue.setConcurrency(0);
  }

  apiServers(): Reach[] {
    return this.#fence.servers.reach();
  }

  onPodDelete(pod: Pod, username: string): void {
    noteMirrorDeletion({ cache: this.#cache, holders: this.#holders }, pod, username);
  }

  /** The Lease to store in place of the one that is being written. */
  stamp(write: LeaseWrite): Lease {
    return stampWrite(write, (uid) => {
      const known = this.#cache.pods.get(uid);
      return known !== undefined && !mayBeAlive(known.pod);
    });
  }

  handOver(bid: Bid, bidder: Bidder | undefined, call: Call): Promise<Lease> {
    return this.ready ? this.#bids.answer(bid, bidder, call) : Promise.resolve(bid.lease);
  }

  #resync(): void {
    for (const lease of this.#cache.locks.leases()) if (lease.watched) this.#labels.add(lockKey(lease));
    this.#handovers.resync();
    this.#fence.resync();
    this.#observer.resync();
  }
}
