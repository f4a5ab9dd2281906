/**
 * Holds a bid, which is a successor's write to an offered Lease. It is signed off only once the old leader is provably
 * fenced or has exited, or the lock has expired or been released. A bid may well fail: the gate then refuses it, and the
 * successor tries again. The webhook's caller is not authenticated, so the Lease and the pods are read anew. A forged
 * review can end a wait that has begun, as a successor could, but cannot start one.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { watches } from '../model/enrolment/namespaces.ts';
import { decideExit } from '../handover/rules/exit.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { planLeader } from '../handover/rules/leader.ts';
import { type Election, type Lock, lockKey } from '../model/locks/lock.ts';
import { readLease } from '../model/locks/read.ts';
import type { Lease, Pod } from '../model/kubernetes.ts';
import type { Leader } from '../model/records.ts';
import { type Bid, hasExpired } from '../handover/rules/bid.ts';
import { retakeDueAt, whyNoOffer } from '../handover/rules/wait.ts';
import { isDeleting, waitOf } from '../model/pods.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEADERS, pathOf, PODS } from '../cluster/client/paths.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Context } from '../controller/context.ts';
import { planEntry } from '../fence/entry.ts';
import { type Call, HeldBids, type Limit, type Outcome } from './held-bids.ts';
import type { Offers } from './offers.ts';

/** If the fence is not proven within this time, the old leader is told to stop, and the bid waits for its exit. */
const FENCE_MS = 3000;
/** This polls the cache, not the API server. */
const POLL_MS = 5;

export interface Bidder {
  namespace: string;
  name: string;
}

export class Bids {
  readonly #context: Context;
  readonly #offers: Offers;
  readonly #held = new HeldBids();

  constructor(context: Context, offers: Offers) {
    this.#context = context;
    this.#offers = offers;
  }

  /** The Lease to store. Unless it is signed off, the gate refuses it, and the successor tries again later. */
  answer(bid: Bid, bidder: Bidder | undefined, call: Call): Promise<Lease> {
    return this.#held.hold(bid, call, async (limit) => {
      const old = this.#context.cache.locks.observed(readLease(bid.old));
      if (await this.#isLeaving(bid.writer, bidder)) return 'refused';
      // If `old` is not offered, it was released while an earlier call held this write, and is free to take.
      const outcome = old.offer === 'open' ? await this.#makeWay(old, limit) : 'clear';
      // A drain can last long enough for the bidder to be deleted too.
      const known = this.#context.cache.pods.get(bid.writer);
      return known && isDeleting(known.pod) ? 'refused' : outcome;
    });
  }

  /** A bidder that is itself being deleted must not get the lock, since it would stop with it a moment later. */
  async #isLeaving(uid: string, bidder: Bidder | undefined): Promise<boolean> {
    const { api, config } = this.#context;
    if (!bidder || !watches(config, bidder.namespace)) return false;
    const pod = await api.get<Pod>(pathOf(PODS, bidder));
    return pod?.metadata.uid !== uid || isDeleting(pod);
  }

  /** `clear` once a write that replaces `old` is safe. */
  async #makeWay(old: Lock, limit: Limit): Promise<Outcome> {
    const { cache, holders } = this.#context;
    if (await this.#isLost(old)) return 'clear';
    const cached = cache.pods.get(old.stamp?.writer ?? '');
    if (!cached) return 'refused';
    const { uid } = cached.pod.metadata;
    const [election, known] = await Promise.all([
      holders.readElection(old),
      holders.readPod(uid, cached.pod.metadata),
    ]);
    const [lease] = election;
    if (!lease || !isSameOffer(lease, old))
      return lease && wasReleasedSince(old, lease) ? 'clear' : 'refused';
    const waits = known && isDeleting(known.pod) && waitOf(known.pod.spec) !== undefined;
    return waits ? this.#stopLeader(known, old, election, limit) : 'refused';
  }

  /**
   * Whether expiry alone frees the lock. It does not for a leader that we told to stop, until its own grace period is
   * over: it may drain without renewing, and without us its replacement would have started too late to meet it.
   */
  async #isLost(old: Lock): Promise<boolean> {
    if (!hasExpired(old, monotonicNow())) return false;
    const leader = await this.#context.api.get<Leader>(pathOf(LEADERS, { name: old.stamp?.writer ?? '' }));
    return !leader?.spec.stop || monotonicNow() >= this.#offers.drainEndsAt(old);
  }

  async #stopLeader(known: KnownPod, old: Lock, election: Election, limit: Limit): Promise<Outcome> {
    const plan = await planEntry(this.#context, known, election);
    // A replica that was frozen finds reviews whose callers have long given up. Nobody would take the leader's place.
    if (plan.type === 'refused' || limit.hasHungUp()) return 'refused';
    const claim = plan.claims.find(({ locks }) => lockKey(locks[0]) === lockKey(old));
    if (!claim || whyNoOffer([claim])) return 'refused';
    // The exit must come after the last renewal in `old`, the version that the bid replaces, not in the one just read.
    const held: Claim = { ...claim, locks: [old], acquiredAt: old.acquiredAt, renewedAt: old.renewedAt };
    if (this.#hasExited(held, known)) return 'clear';
    const leader = planLeader(plan.claims, this.#context.config.preStop.enabled);
    if (leader?.release === 'before-stop' && known.goneAt === undefined) {
      const fenceDeadline = Math.min(limit.deadline, monotonicNow() + FENCE_MS);
      if (await this.#offers.fenceFor(claim, plan.entry, fenceDeadline)) return 'clear';
    }
    return this.#awaitExit(held, limit);
  }

  async #awaitExit(claim: Claim, { deadline, hasHungUp }: Limit): Promise<Outcome> {
    const { cache } = this.#context;
    const [old] = claim.locks;
    const drainEndsAt = await this.#tellToStop(claim);
    while (monotonicNow() < deadline && !hasHungUp()) {
      const lease = cache.locks.lease(lockKey(old));
      const isNewer = lease && BigInt(lease.resourceVersion) > BigInt(old.resourceVersion);
      if (isNewer && !isSameOffer(lease, old)) return wasReleasedSince(old, lease) ? 'clear' : 'refused';
      const known = cache.pods.get(claim.pod.metadata.uid);
      if (known && this.#hasExited(claim, known)) return 'clear';
      if (monotonicNow() >= drainEndsAt && (await this.#isLost(old))) return 'clear';
      await sleep(POLL_MS);
    }
    return 'pending';
  }

  /** Resolves to when its drain is over. A leader that has fallen silent is not told, so that its lock expires as usual. */
  async #tellToStop({ pod, locks: [old] }: Claim): Promise<number> {
    const { api, cache } = this.#context;
    const { uid: name } = pod.metadata;
    const isSilent = retakeDueAt(old, monotonicNow()) <= monotonicNow();
    if (isSilent && !cache.leaders.get(name)?.spec.stop) return 0;
    await unless([404], api.patch(pathOf(LEADERS, { name }), { spec: { stop: true } }));
    return this.#offers.drainEndsAt(old);
  }

  #hasExited(claim: Claim, known: KnownPod): boolean {
    return decideExit({ ...claim, pod: known.pod }, known, instant())?.action === 'release';
  }
}

function isSameOffer(lease: Lock, old: Lock): boolean {
  return lease.uid === old.uid && lease.offer === 'open' && lease.stamp?.writer === old.stamp?.writer;
}

/**
 * A write that replaces `old` can then no longer be stored, so signing it off is safe. The API server meets the conflict
 * and calls again with the released Lease, whereas a refusal would cost the successor a whole retry period.
 */
function wasReleasedSince(old: Lock, lease: Lock): boolean {
  return lease.resourceVersion !== old.resourceVersion && lease.holder === '' && lease.offer !== 'open';
}
