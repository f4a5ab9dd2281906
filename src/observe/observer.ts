/**
 * The one observer of handovers. It turns the machine's reports and the cache's changes into Events, log lines, metrics
 * and history. It writes no lock, and no decision reads what it has written.
 */
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { Endings } from './endings.ts';
import { Histories } from './histories.ts';
import { Metrics } from './metrics.ts';
import { Reporter } from './reporter.ts';
import { changesHands, releaserOf, whyWithdrawn } from './rules/locks.ts';
import { Stalls } from './stalls.ts';
import type { Observer, Report } from '../handover/rules/report.ts';
import type { Holders } from '../holder/holders.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { claimBy } from '../holder/rules/owner.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import type { Pod } from '../model/kubernetes.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import type { Phase } from '../model/phase.ts';
import type { Finding } from '../model/reasons/index.ts';

const COLLECT_MS = 1000;
const STALLS_MS = 5000;
/** By then the shim has given up, and the other replica has raised the fence if it ever will. */
const FENCE_MS = 3000;
/** The head start of the replica that has withdrawn an offer, and so knows why. */
const HEAD_START_MS = 1000;
/** Longer than a refused mark stays on its lock, and than a withdrawal takes to show in the cache. */
const NOTE_MS = 10_000;

export interface ObserverParts {
  api: Api;
  log: Logger;
  cache: ClusterCache;
  holders: Pick<Holders, 'presume'>;
  registry: Registry;
}

export class HandoverObserver implements Observer {
  readonly #parts: ObserverParts;
  readonly #reporter: Reporter;
  readonly #endings: Endings;
  readonly #histories: Histories;
  readonly #stalls: Stalls;
  /** The reasons of recent reports that are not told at once: by pod UID for a refusal, by lock key for a withdrawal. */
  readonly #notes = new Map<string, Finding>();
  #stop: AbortSignal | undefined;

  constructor(parts: ObserverParts) {
    const { api, cache, holders, log, registry } = parts;
    const metrics = new Metrics(registry);
    this.#parts = parts;
    this.#reporter = new Reporter(api, log, metrics);
    const shared = { api, cache, holders, reporter: this.#reporter };
    const stalls = (this.#stalls = new Stalls(shared, registry));
    this.#endings = new Endings(cache, holders, (lock) => stalls.isAwaited(lock));
    this.#histories = new Histories({ ...shared, log, metrics, onStored: (stored) => stalls.recall(stored) });
    cache.on('pod', (pod) => this.#guard(() => this.#endings.onPod(pod.metadata.uid)));
    cache.on('fence', () => this.#guard(() => this.#endings.onFence()));
    cache.on('leader', (uid) => {
      this.#guard(() => this.#endings.onLeader(uid));
      this.#guard(() => this.#histories.expectHandover(uid));
    });
    cache.on('lock', (before, after) => {
      this.#guard(() => this.#endings.onLock(before, after));
      this.#guard(() => stalls.onLock(before, after));
      this.#guard(() => this.#onLock(before, after));
    });
  }

  /** Call it once the cache has listed. */
  start(stop: AbortSignal): void {
    this.#stop = stop;
    this.#histories.start(stop);
    const every = (ms: number, work: () => void): void => {
      const timer = setInterval(() => this.#guard(work), ms);
      stop.addEventListener('abort', () => clearInterval(timer));
    };
    every(COLLECT_MS, () => this.#histories.add(this.#endings.collect()));
    every(STALLS_MS, () => this.#stalls.check());
  }

  resync(): void {
    this.#guard(() => this.#histories.resync());
    this.#guard(() => this.#stalls.resync());
  }

  /** A Warning that concerns no lock, once for each pod and reason. It never rejects. */
  warnOfPod(pod: Pod, reason: string, message: string): Promise<void> {
    return this.#reporter.warnOfPod(pod, reason, message);
  }

  /** Nothing is timed by this: it comes after the reconciler's turn, and may skip a short phase. */
  onPhase(podUid: string, phase: Phase): void {
    const known = this.#parts.cache.pods.get(podUid);
    this.#parts.log.debug({ pod: known && lockKey(known.pod.metadata), podUid, phase }, 'entered a phase');
  }

  onReport({ outcome, claim, finding }: Report): void {
    this.#guard(() => {
      if (outcome === 'withdrawn') this.#note(lockKey(claim.locks[0]), finding);
      else if (outcome === 'not-fenced') this.#onRefusal(claim, finding);
      else void this.#reporter.report(claim, outcome, finding);
    });
  }

  /** Only the first reason counts, since a later look finds the same mark too late. */
  #onRefusal(claim: Claim, finding: Finding): void {
    const { cache, holders } = this.#parts;
    const { uid } = claim.pod.metadata;
    if (this.#notes.has(uid)) return;
    this.#note(uid, finding);
    this.#after(FENCE_MS, () => {
      if (cache.fence?.pods?.[uid]) return;
      // A failed handoff is reported even if the lock has been freed since. A liveness kill is no failure then.
      const stillHeld = claimBy(holders.presume(cache.locks.election(lockKey(claim.locks[0]))), uid);
      if (stillHeld || finding.reason !== 'not-deleting')
        void this.#reporter.report(claim, 'not-released', finding);
    });
  }

  #onLock(before: Lock | undefined, after: Lock | undefined): void {
    if (!after) return;
    if (after.holder === '') {
      if (before?.holder) this.#onRelease(before, after);
    } else if (before?.offer === 'open') {
      if (after.offer !== 'open') this.#onOfferEnd(before, after);
    } else if (after.offer === 'open') {
      const claim = this.#claimTo(after);
      if (claim) void this.#reporter.report(claim, 'offered', { reason: 'waiting' });
    }
  }

  #onOfferEnd(offered: Lock, held: Lock): void {
    const claim = this.#claimTo(offered);
    if (!claim) return;
    if (changesHands(offered, held)) {
      void this.#reporter.report(claim, 'handed-over', { reason: 'successor-asked', detail: held.holder });
      return;
    }
    const { leaders, gateInPlace } = this.#parts.cache;
    const known = this.#notes.get(lockKey(offered));
    const finding = known ?? {
      reason: whyWithdrawn(leaders.get(claim.pod.metadata.uid)?.spec, gateInPlace, Date.now()),
    };
    const report = (): void => void this.#reporter.report(claim, 'withdrawn', finding);
    if (known) report();
    else this.#after(HEAD_START_MS, report);
  }

  /** A shim cannot report: the kubelet drops a hook's output, and the pod may not create Events. */
  #onRelease(held: Lock, free: Lock): void {
    const claim = releaserOf(free) === 'hook' ? this.#claimTo(held) : undefined;
    if (claim) void this.#reporter.report(claim, 'released', { reason: 'fenced' });
  }

  /** The claim of the pod in the stamp. Without a stamp, a fenced pod is the likeliest holder. */
  #claimTo(held: Lock): Claim | undefined {
    const { cache, holders } = this.#parts;
    const ownership = holders.presume([held]);
    if (held.stamp?.type === 'pod') return claimBy(ownership, held.stamp.writer);
    return ownership.claims.find(({ pod }) => cache.fence?.pods?.[pod.metadata.uid]) ?? ownership.claims[0];
  }

  #note(key: string, finding: Finding): void {
    const note = { ...finding };
    this.#notes.set(key, note);
    this.#after(NOTE_MS, () => this.#notes.get(key) === note && this.#notes.delete(key));
  }

  #after(ms: number, work: () => void): void {
    setTimeout(() => this.#stop?.aborted || this.#guard(work), ms).unref();
  }

  /** A listener that throws makes its watch list again, which would hold up handoffs. */
  #guard(work: () => void): void {
    try {
      work();
    } catch (err) {
      this.#parts.log.error({ err }, 'could not observe a handover');
    }
  }
}
