/** Bounds the bids that are held, in time and in number, and passes each down the chain of rules/hold.ts. */
import { monotonicNow } from '../cluster/client/clock.ts';
import type { Lease } from '../model/kubernetes.ts';
import { type Bid, signOff } from './rules/sign-off.ts';
import { bidBudgetMs, callBudgetMs, holdOf, laterCallsMs, passOn } from './rules/hold.ts';
import { offeredBy } from '../model/locks/stamp.ts';
import type { Answer } from './rules/actions.ts';
import type { OpenBid } from './memory.ts';

/**
 * A held bid keeps one of the API server's seats. One namespace must not take all the room from the others. Bidders of
 * kube-system share about 25 seats with the scheduler and the controller manager, which renew their Leases on them.
 */
export const MOST_HELD = { inAll: 256, inNamespace: 64, ofKubeSystem: 3 };
/** The API server gives an update 34 s, however often it runs admission. */
const REMEMBER_MS = 35_000;

/** One call of the webhook. */
export interface Call {
  /** How long the API server says that it will wait. */
  timeoutMs: number;
  hasHungUp: () => boolean;
}

export type Limit = Pick<OpenBid, 'heldSince' | 'deadline' | 'lastDeadline' | 'hasHungUp'>;

/** The namespaces of a held bid's Lease and of its bidder. */
interface Seat {
  lease: string;
  bidder: string;
}

export class HeldBids {
  readonly #held = new Set<Seat>();
  /** When each recent bid was first held. After a conflict the API server starts again, with the write as it was sent. */
  readonly #startedAt = new Map<string, number>();

  /** The Lease to store: signed off, passed on to the next entry, or as it came, for the gate to refuse. */
  async hold(
    bid: Bid,
    call: Call,
    askMachine: (limit: Limit) => Promise<Answer>,
    bidderNamespace = bid.old.metadata.namespace,
  ): Promise<Lease> {
    const hold = holdOf(bid);
    // The first entry answers at once. That is enough for a lock that has been released meanwhile.
    if (hold.entry === 0 && offeredBy(bid.old)) return passOn(bid, hold);
    const seat = { lease: bid.old.metadata.namespace, bidder: bidderNamespace };
    if (!this.#hasRoomFor(seat)) return bid.lease;

    const startedAt = this.#startOf(bid, hold.spentMs);
    const bidEndsAt = startedAt + bidBudgetMs(bid);
    const deadline = Math.min(bidEndsAt, monotonicNow() + callBudgetMs(hold, call.timeoutMs));
    const lastDeadline = Math.min(bidEndsAt, deadline + laterCallsMs(hold, call.timeoutMs));
    const limit = { heldSince: startedAt, deadline, lastDeadline, hasHungUp: call.hasHungUp };
    this.#held.add(seat);
    const answer = await askMachine(limit).finally(() => this.#held.delete(seat));
    if (answer === 'clear') return signOff(bid);
    const goesOn = answer === 'pending' && deadline < bidEndsAt && !call.hasHungUp();
    return goesOn ? passOn(bid, { ...hold, spentMs: monotonicNow() - startedAt }) : bid.lease;
  }

  #hasRoomFor(seat: Seat): boolean {
    const sharing = (key: keyof Seat): number =>
      [...this.#held].filter((each) => each[key] === seat[key]).length;
    if (seat.bidder === 'kube-system' && sharing('bidder') >= MOST_HELD.ofKubeSystem) return false;
    return this.#held.size < MOST_HELD.inAll && sharing('lease') < MOST_HELD.inNamespace;
  }

  #startOf({ old, lease, writer }: Bid, spentMs: number): number {
    const key = [old.metadata.uid, writer, lease.spec?.renewTime].join(' ');
    const known = this.#startedAt.get(key);
    const startedAt = Math.min(known ?? Infinity, monotonicNow() - spentMs);
    if (known === undefined) setTimeout(() => this.#startedAt.delete(key), REMEMBER_MS).unref();
    this.#startedAt.set(key, startedAt);
    return startedAt;
  }
}
