/**
 * Looks after offered Leases: those whose holder a stopping leader's shim has blanked, so that a successor asks. It
 * restores the holder when an offer must end, and leaves those of a fenced pod to fence/fenced-locks.ts. It does not
 * keep others from taking an offered Lease. The gate does that, until the offer's `until`.
 */
import { mayBeAlive } from '../model/container-runs.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { claimBy } from '../holder/rules/owner.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import { decideUpkeep, ownGraceMs, reasonOf, type Upkeep } from '../handover/rules/wait.ts';
import { prolongPatch, tidyPatch, withdrawPatch } from '../model/locks/offer.ts';
import type { FenceEntry, Leader, LeaderSpec } from '../model/records.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEADERS, LEASES, pathOf } from '../cluster/client/paths.ts';
import type { Context } from '../controller/context.ts';
import type { FencedLocks } from '../fence/fenced-locks.ts';
import { Queue } from '../cluster/queue.ts';

/** How long to leave an offer to a successor's held write or to the release after exit, which usually end it. */
const DEFER_MS = 1000;
/** After a conflict the watch normally queues the lock again. This retry matters only while that watch lags. */
const AFTER_CONFLICT_MS = 1000;

interface OfferState {
  /** When the pod was first found without a Leader. */
  endedAt?: number;
  /** When this replica began to fence the pod for a successor. */
  fencedAt?: number;
  /** When this replica first knew that the pod is told to stop. */
  stoppedAt?: number;
  /** The reason for a withdrawal that this replica is making. */
  withdrawal?: Extract<Upkeep, { action: 'withdraw' }>;
}

export class Offers {
  readonly queue: Queue;
  readonly #context: Context;
  readonly #fencedLocks: FencedLocks;
  /** By lock key, for as long as the offer is open. */
  readonly #states = new Map<string, OfferState>();

  constructor(context: Context, fencedLocks: FencedLocks) {
    this.#context = context;
    this.#fencedLocks = fencedLocks;
    this.queue = new Queue((key) => this.reconcile(key), context.log.child({ work: 'offer' }));
  }

  resync(): void {
    for (const lease of this.#context.cache.locks.offered()) this.queue.add(lockKey(lease));
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    if (after?.offer) this.queue.add(lockKey(after));
    if (after?.offer === 'open' && before?.offer !== 'open') {
      this.#states.set(lockKey(after), {});
      const claim = this.#claimTo(after);
      if (claim) void this.#context.reporter.report(claim, 'offered', { reason: 'waiting' });
    } else if (before?.offer === 'open' && after?.offer !== 'open') {
      if (after?.holder) this.#reportEnd(before, after);
      this.#states.delete(lockKey(before));
    }
  }

  /** Whether the pod is proven to be fenced. Its other locks are then freed, since it cannot renew them. */
  async fenceFor({ pod, locks: [wanted] }: Claim, entry: FenceEntry, deadline: number): Promise<boolean> {
    const { fence, log } = this.#context;
    const { uid } = pod.metadata;
    const state = this.#states.get(lockKey(wanted));
    if (state) state.fencedAt ??= monotonicNow();
    const failure = await fence.raise(uid, entry, deadline);
    if (failure)
      log.warn({ lock: lockKey(wanted), ...failure }, 'could not fence, so the old leader must exit first');
    if (failure || !(await fence.prove(uid, deadline))) return false;
    this.#fencedLocks.onBid(uid, wanted);
    return true;
  }

  /** When the own grace period of the pod that offers this lock is over. Call it only once that pod is told to stop. */
  drainEndsAt(lock: Lock): number {
    const state = this.#states.get(lockKey(lock)) ?? {};
    const known = this.#context.cache.pods.get(lock.stamp?.writer ?? '');
    return (state.stoppedAt ??= monotonicNow()) + (known ? ownGraceMs(known.pod) : 0);
  }

  async reconcile(key: string): Promise<number | undefined> {
    const lock = this.#context.cache.locks.lease(key);
    if (!lock || lock.protection) return undefined;
    if (lock.offer === 'leftover') return this.#write(lock, tidyPatch(lock));
    // Without a current stamp nothing says whose the lock is. The gate opens by itself at the offer's `until`.
    return lock.offer && lock.stamp?.type === 'pod' ? this.#review(lock, lock.stamp.writer) : undefined;
  }

  async #review(lock: Lock, uid: string): Promise<number | undefined> {
    const { cache, fence } = this.#context;
    // A fenced pod cannot renew, so giving the lock back to it would only leave the lock to expire.
    if (fence.isFenced(uid) && cache.pods.get(uid) && cache.gateInPlace) return undefined;
    const leader = cache.leaders.get(uid)?.spec;
    const upkeep = this.#decide(lock, leader);
    if (upkeep.action === 'leave') return upkeep.ms;
    if (upkeep.action === 'prolong') {
      const patch = prolongPatch(lock, upkeep.ms);
      return (patch && (await this.#write(lock, patch))) ?? upkeep.againInMs;
    }

    const state = this.#states.get(lockKey(lock)) ?? {};
    const ms = leader ? 0 : (state.endedAt ??= monotonicNow()) + DEFER_MS - monotonicNow();
    return ms > 0 ? ms : this.#withdraw(lock, state);
  }

  #decide(lock: Lock, leader: LeaderSpec | undefined): Upkeep {
    const { gateInPlace, pods } = this.#context.cache;
    // An uninstall deletes the Leader, and the drain goes on.
    const known = pods.get(lock.stamp?.writer ?? '');
    const wasStopped = this.#states.get(lockKey(lock))?.stoppedAt !== undefined;
    const drains = leader?.stop ?? (wasStopped && known !== undefined && known.goneAt === undefined);
    const drainEndsAt = drains ? this.drainEndsAt(lock) : undefined;
    return decideUpkeep({ lock, leader, gateInPlace, drainEndsAt, now: instant() });
  }

  /**
   * Reads the Leader uncached, as the shim does, since the cache may not show yet that the wait was granted. Without
   * the gate the Leader does not matter, and an uninstall may have taken the right to read it.
   */
  async #withdraw(lock: Lock, state: OfferState): Promise<number | undefined> {
    const { api, cache } = this.#context;
    const path = pathOf(LEADERS, { name: lock.stamp?.writer ?? '' });
    const upkeep = this.#decide(lock, cache.gateInPlace ? (await api.get<Leader>(path))?.spec : undefined);
    if (upkeep.action !== 'withdraw') return DEFER_MS;
    state.withdrawal = upkeep;
    return this.#write(lock, withdrawPatch(lock));
  }

  async #write(lock: Lock, patch: object): Promise<number | undefined> {
    const written = await unless([404, 409], this.#context.api.patch(pathOf(LEASES, lock), patch));
    return written ? undefined : AFTER_CONFLICT_MS;
  }

  #reportEnd(offered: Lock, held: Lock): void {
    const claim = this.#claimTo(offered);
    if (!claim) return;
    const { uid } = claim.pod.metadata;
    const state = this.#states.get(lockKey(offered)) ?? {};
    if (held.holder !== offered.holder || (held.stamp?.writer ?? uid) !== uid) {
      this.#reportHandover(claim, held.holder, state);
      return;
    }
    const leader = this.#context.cache.leaders.get(uid)?.spec;
    const upkeep = state.withdrawal ?? this.#decide(offered, leader);
    const reason = upkeep.action === 'withdraw' ? upkeep.reason : reasonOf(leader);
    void this.#context.reporter.report(claim, 'withdrawn', { reason });
  }

  /** The gap is measured once: after a fence by the replica that raised it, after an exit by the one that reports. */
  #reportHandover(claim: Claim, successor: string, { fencedAt }: OfferState): void {
    const { cache, reporter, metrics } = this.#context;
    const now = monotonicNow();
    const known = cache.pods.get(claim.pod.metadata.uid);
    const observe = (since: number): void =>
      metrics.gap.observe({ mode: claim.settings.mode, via: 'offer' }, (now - since) / 1000);
    const exitedAt = known && !mayBeAlive(known.pod) ? known.runsChangedAt : undefined;
    if (exitedAt === undefined && fencedAt !== undefined) observe(fencedAt);
    void reporter
      .report(claim, 'handed-over', { reason: 'successor-asked', detail: successor })
      .then((ours) => {
        if (ours && exitedAt !== undefined) observe(exitedAt);
      });
  }

  #claimTo(lock: Lock): Claim | undefined {
    return claimBy(this.#context.holders.presume([lock]), lock.stamp?.writer ?? '');
  }
}
