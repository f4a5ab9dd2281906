/**
 * Holds a bid, which is a successor's write to an offered Lease. It is signed off only once the old leader is provably
 * fenced or has exited, or the lock has expired or been released. A bid may well fail: the gate then refuses it, and the
 * successor tries again. The webhook's caller is not authenticated, so the Lease and the pods are read anew. A forged
 * review can end a wait that has begun, as a successor could, but cannot start one.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { watches } from '../enrolment/rules/namespaces.ts';
import { decideExit } from '../after-exit/rules/exit.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Election, type Lock, lockKey } from '../objects/locks/lock.ts';
import { readLease } from '../objects/locks/read.ts';
import type { Lease, Pod } from '../objects/kubernetes.ts';
import { type Bid, hasExpired, holdBudgetMs, signOff } from './rules/bid.ts';
import { whyNoOffer } from './rules/wait.ts';
import { isDeleting, waitOf } from '../objects/pods.ts';
import { unless } from '../kube/errors.ts';
import { LEADERS, pathOf, PODS } from '../kube/paths.ts';
import type { KnownPod } from '../controller/cache/pods.ts';
import type { Context } from '../controller/context.ts';
import { planEntry } from '../fence/entry.ts';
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

  constructor(context: Context, offers: Offers) {
    this.#context = context;
    this.#offers = offers;
  }

  /** The Lease to store. Unless it is signed off, the gate refuses it, and the successor tries again later. */
  async answer(bid: Bid, bidder: Bidder | undefined, timeoutMs: number): Promise<Lease> {
    const deadline = Date.now() + holdBudgetMs(bid, timeoutMs);
    const old = this.#context.cache.locks.observed(readLease(bid.old));
    if (await this.#isLeaving(bid.writer, bidder)) return bid.lease;
    // If `old` is not offered, it was released while an earlier call held this write, and is free to take.
    if (old.offer === 'open' && !(await this.#mayReplace(old, deadline))) return bid.lease;
    // A drain can last long enough for the bidder to be deleted too.
    const known = this.#context.cache.pods.get(bid.writer);
    return known && isDeleting(known.pod) ? bid.lease : signOff(bid);
  }

  /** A bidder that is itself being deleted must not get the lock, since it would stop with it a moment later. */
  async #isLeaving(uid: string, bidder: Bidder | undefined): Promise<boolean> {
    const { api, config } = this.#context;
    if (!bidder || !watches(config, bidder.namespace)) return false;
    const pod = await api.get<Pod>(pathOf(PODS, bidder));
    return pod?.metadata.uid !== uid || isDeleting(pod);
  }

  /** Whether a write that replaces `old` is safe. */
  async #mayReplace(old: Lock, deadline: number): Promise<boolean> {
    const { cache, holdings } = this.#context;
    if (hasExpired(old, Date.now())) return true;
    const cached = cache.pods.get(old.stamp?.writer ?? '');
    if (!cached) return false;
    const { uid } = cached.pod.metadata;
    const [election, known] = await Promise.all([
      holdings.readElection(old),
      holdings.readPod(uid, cached.pod.metadata),
    ]);
    const [lease] = election;
    if (!lease || !isSameOffer(lease, old)) return lease !== undefined && wasReleasedSince(old, lease);
    const waits = known && isDeleting(known.pod) && waitOf(known.pod.spec) !== undefined;
    return waits ? this.#stopLeader(known, old, election, deadline) : false;
  }

  async #stopLeader(known: KnownPod, old: Lock, election: Election, deadline: number): Promise<boolean> {
    const plan = await planEntry(this.#context, known, election);
    if (plan.type === 'refused') return false;
    const claim = plan.claims.find(({ locks }) => lockKey(locks[0]) === lockKey(old));
    if (!claim || whyNoOffer([claim])) return false;
    // The exit must come after the last renewal in `old`, the version that the bid replaces, not in the one just read.
    const held: Claim = { ...claim, locks: [old], acquiredAt: old.acquiredAt, renewedAt: old.renewedAt };
    if (this.#hasExited(held, known)) return true;
    if (known.settings.mode === 'pre-stop' && known.goneAt === undefined) {
      const fenceDeadline = Math.min(deadline, Date.now() + FENCE_MS);
      if (await this.#offers.fenceFor(claim, plan.entry, fenceDeadline)) return true;
    }
    return this.#awaitExit(held, deadline);
  }

  async #awaitExit(claim: Claim, deadline: number): Promise<boolean> {
    const { api, cache } = this.#context;
    const [old] = claim.locks;
    const { uid } = claim.pod.metadata;
    await unless([404], api.patch(pathOf(LEADERS, { name: uid }), { spec: { stop: true } }));
    while (Date.now() < deadline) {
      const lease = cache.locks.lease(lockKey(old));
      const isNewer = lease && BigInt(lease.resourceVersion) > BigInt(old.resourceVersion);
      if (isNewer && !isSameOffer(lease, old)) return wasReleasedSince(old, lease);
      const known = cache.pods.get(uid);
      if (hasExpired(old, Date.now()) || (known && this.#hasExited(claim, known))) return true;
      await sleep(POLL_MS);
    }
    return false;
  }

  #hasExited(claim: Claim, known: KnownPod): boolean {
    return decideExit({ ...claim, pod: known.pod }, known, Date.now())?.action === 'release';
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
