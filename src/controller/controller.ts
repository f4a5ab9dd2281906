/** Wires changes to work. Every replica does all of it: each write is idempotent or conditional. */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Config } from '../config/schema.ts';
import { isRemovalByNode } from '../core/handoff/static-pod.ts';
import { type Lock, lockKey } from '../core/locks/lock.ts';
import type { Pod } from '../core/objects.ts';
import type { Api } from '../kube/api.ts';
import { createMetrics } from '../telemetry/metrics.ts';
import { Reporter } from '../telemetry/reporter.ts';
import { ClusterCache } from './cache/cluster.ts';
import type { Context } from './context.ts';
import { Fencing } from './fence/index.ts';
import { registerGauges } from './gauges.ts';
import { Exits } from './handoff/exits.ts';
import { reconcileLeader } from './handoff/leaders.ts';
import { Marks } from './handoff/marks.ts';
import { Vacancies } from './handoff/vacancies.ts';
import { Waker } from './handoff/waker.ts';
import { Holdings } from './holdings.ts';
import { Queue } from './queue.ts';

/** A safety net only, and from the cache: it costs no call unless something is amiss. */
const RESYNC_MS = 30_000;

export interface ControllerOptions {
  api: Api;
  config: Config;
  log: Logger;
  registry: Registry;
  /** Without it, the Fence has no backup. */
  installNamespace?: string;
}

export class Controller {
  /** Whether every watch has listed once, or is set aside. Nothing is decided before that. */
  ready = false;

  readonly #context: Context;
  readonly #marks: Marks;
  readonly #queues: { leaders: Queue; exits: Queue; wake: Queue<number> };
  readonly #stop = new AbortController();

  constructor({ api: unconfined, config, log, registry, installNamespace }: ControllerOptions) {
    const cache = new ClusterCache(unconfined, config, log, installNamespace);
    const api = cache.readable.confine(unconfined);
    const metrics = createMetrics(registry);
    const reporter = new Reporter(api, log, metrics);
    const context = {
      api,
      config,
      log,
      cache,
      metrics,
      reporter,
      fence: new Fencing({ api, config, log, cache, installNamespace }),
      holdings: new Holdings(api, config, cache),
    };
    const [vacancies, waker] = [new Vacancies(context), new Waker(context)];
    const exits = new Exits(context, vacancies);
    this.#context = context;
    this.#marks = new Marks(context);
    this.#queues = {
      leaders: new Queue((uid) => reconcileLeader(context, uid), log.child({ work: 'leader' })),
      exits: new Queue((uid) => exits.reconcile(uid), log.child({ work: 'exit' })),
      wake: new Queue((rule) => waker.wake(rule), log.child({ work: 'wake' })),
    };
    registerGauges(registry, cache, config);
    context.fence.registerGauges(registry);

    cache.on('pod', (pod) => this.#onPod(pod));
    cache.on('leader', (uid) => this.#queues.leaders.add(uid));
    cache.on('lock', (before, after) => {
      this.#onLock(before, after);
      vacancies.onLock(before, after);
      for (const rule of waker.triggered(before, after)) this.#queues.wake.add(rule);
    });
  }

  /** Resolves once it is ready, which may be never. */
  async start(): Promise<void> {
    const { reflectors } = this.#context.cache;
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    for (const reflector of reflectors) void reflector.run(signal);
    await Promise.all(reflectors.map((reflector) => reflector.synced));
    if (signal.aborted) return;

    this.ready = true;
    // Leaders get few slots, so that a thousand of them at start leave room for a release.
    for (const [name, queue] of Object.entries(this.#queues)) queue.setConcurrency(name === 'exits' ? 16 : 4);
    this.#context.fence.start();
    this.#resync();
    const timer = setInterval(() => this.#resync(), RESYNC_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
  }

  stop(): void {
    this.ready = false;
    this.#stop.abort();
    this.#context.fence.stop();
    for (const queue of Object.values(this.#queues)) queue.setConcurrency(0);
  }

  /** Takes what admission saw. Its caller is not authenticated, so this counts only once the pod is really gone. */
  onPodDelete(pod: Pod, username: string): void {
    const { cache, holdings } = this.#context;
    const known = cache.pods.get(pod.metadata.uid);
    if (!known || !isRemovalByNode(pod, username)) return;
    const renewals = new Map(
      holdings.claims(known).map((claim) => [lockKey(claim.locks[0]), claim.renewedAt]),
    );
    cache.pods.noteRemoval(pod.metadata.uid, renewals);
  }

  #onPod(pod: Pod): void {
    this.#look(pod.metadata.uid);
    // It may have been, or have become, another pod's rival.
    for (const { holder } of this.#context.cache.locks.namingPod(pod).flat()) this.#lookAtNamesakes(holder);
  }

  #onLock(before: Lock | undefined, after: Lock | undefined): void {
    if (after && this.ready) this.#marks.notice(after);
    if (after) this.#lookAtNamesakes(after.holder);
    if (before && before.holder !== after?.holder) this.#lookAtNamesakes(before.holder);
  }

  #lookAtNamesakes(holder: string): void {
    for (const { pod } of this.#context.cache.pods.namesakes(holder)) this.#look(pod.metadata.uid);
  }

  #look(uid: string): void {
    this.#queues.exits.add(uid);
    this.#queues.leaders.add(uid);
  }

  #resync(): void {
    const { cache, fence } = this.#context;
    for (const lock of cache.locks.marked()) this.#marks.notice(lock);
    for (const { pod } of cache.pods.all()) this.#look(pod.metadata.uid);
    for (const uid of cache.leaders.keys()) this.#queues.leaders.add(uid);
    fence.resync();
  }
}
