/**
 * Looks after offered Leases: those whose holder a stopping leader's shim has blanked, so that a successor asks. This
 * ends an offer in one of two ways. It releases the lock if the pod is provably fenced, and otherwise restores the
 * holder. It does not keep others from taking an offered Lease. The gate does that, until the offer's `until`.
 */
import { releasePatch } from '../objects/locks/release.ts';
import { mayBeAlive } from '../objects/container-runs.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { suspectWithUid } from '../holder/rules/owner.ts';
import { type Lock, lockKey } from '../objects/locks/lock.ts';
import { decideUpkeep, reasonOf, type Upkeep } from './rules/wait.ts';
import { tidyPatch, withdrawPatch } from './rules/writes.ts';
import type { FenceEntry, Leader } from '../objects/records.ts';
import { unless } from '../kube/errors.ts';
import { LEADERS, LEASES, pathOf } from '../kube/paths.ts';
import type { Context } from '../controller/context.ts';
import type { Vacancies } from '../outcome/vacancies.ts';
import { owned } from '../holder/holdings.ts';
import { Queue } from '../controller/queue.ts';

/** How long to leave an offer to a successor's held write or to the release after exit, which usually end it. */
const DEFER_MS = 1000;
const PROOF_MS = 3000;
/** After a conflict the watch normally queues the lock again. This retry matters only while that watch lags. */
const AFTER_CONFLICT_MS = 1000;

interface OfferState {
  /** When the pod was first found fenced, or without a Leader. */
  endedAt?: number;
  /** When this replica began to fence the pod for a successor. */
  fencedAt?: number;
  /** The reason for a withdrawal that this replica is making. */
  withdrawal?: Extract<Upkeep, { action: 'withdraw' }>;
}

export class Offers {
  readonly queue: Queue;
  readonly #context: Context;
  readonly #vacancies: Vacancies;
  /** By lock key, for as long as the offer is open. */
  readonly #states = new Map<string, OfferState>();

  constructor(context: Context, vacancies: Vacancies) {
    this.#context = context;
    this.#vacancies = vacancies;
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
    const { cache, fence, log } = this.#context;
    const { uid } = pod.metadata;
    const state = this.#states.get(lockKey(wanted));
    if (state) state.fencedAt ??= Date.now();
    const failure = await fence.raise(uid, entry, deadline);
    if (failure)
      log.warn({ lock: lockKey(wanted), ...failure }, 'could not fence, so the old leader must exit first');
    if (failure || !(await fence.prove(uid, deadline))) return false;

    for (const other of cache.locks.offered()) {
      if (other.offer !== 'open' || other.stamp?.writer !== uid || other.uid === wanted.uid) continue;
      this.#states.set(lockKey(other), { ...this.#states.get(lockKey(other)), endedAt: 0 });
      this.queue.add(lockKey(other));
    }
    return true;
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
    const leader = cache.leaders.get(uid)?.spec;
    const now = Date.now();
    const upkeep = decideUpkeep({ lock, leader, fenced: fence.isFenced(uid), now });
    if (upkeep.action === 'leave') return upkeep.until && upkeep.until - now;

    const state = this.#states.get(lockKey(lock)) ?? {};
    if (upkeep.action === 'release' || !leader) {
      const ms = (state.endedAt ??= now) + DEFER_MS - now;
      if (ms > 0) return ms;
    }
    return upkeep.action === 'release' ? this.#release(lock) : this.#withdraw(lock, state);
  }

  /** Reads the Leader uncached, as the shim does. The cache may not show yet that the wait was granted. */
  async #withdraw(lock: Lock, state: OfferState): Promise<number | undefined> {
    const leader = await this.#context.api.get<Leader>(pathOf(LEADERS, { name: lock.stamp?.writer ?? '' }));
    const upkeep = decideUpkeep({ lock, leader: leader?.spec, fenced: false, now: Date.now() });
    if (upkeep.action !== 'withdraw') return DEFER_MS;
    state.withdrawal = upkeep;
    return this.#write(lock, withdrawPatch(lock));
  }

  /** If the pod's right or the fence cannot be confirmed, this restores the holder, and the lock expires as usual. */
  async #release(lock: Lock): Promise<number | undefined> {
    const { cache, fence, holdings } = this.#context;
    const uid = lock.stamp?.writer ?? '';
    const known = cache.pods.get(uid);
    const [claim] = known
      ? owned(await holdings.judge(known, 'certain', [cache.locks.election(lockKey(lock))]))
      : [];
    const proven = claim && !claim.obstacle && (await fence.prove(uid, Date.now() + PROOF_MS));
    if (!proven) return this.#write(lock, withdrawPatch(lock));

    const again = await this.#write(lock, releasePatch(lock, claim.settings.clear, Date.now()));
    if (again === undefined) this.#vacancies.open(claim, 'released', { reason: 'fenced' });
    return again;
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
    const upkeep =
      state.withdrawal ?? decideUpkeep({ lock: offered, leader, fenced: false, now: Date.now() });
    const reason = upkeep.action === 'withdraw' ? upkeep.reason : reasonOf(leader);
    void this.#context.reporter.report(claim, 'withdrawn', { reason });
  }

  /** The gap is measured once: after a fence by the replica that raised it, after an exit by the one that reports. */
  #reportHandover(claim: Claim, successor: string, { fencedAt }: OfferState): void {
    const { cache, reporter, metrics } = this.#context;
    const now = Date.now();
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
    return suspectWithUid(this.#context.holdings.presume([lock]), lock.stamp?.writer ?? '')?.claim;
  }
}
