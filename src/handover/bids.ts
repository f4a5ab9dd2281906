/** Takes a bid from the webhook to the machine of the pod that offers the lock, and its answer back. */
import { pathOf, PODS } from '../cluster/client/paths.ts';
import { watches } from '../model/enrolment/namespaces.ts';
import type { Lease, Pod } from '../model/kubernetes.ts';
import { readLease } from '../model/locks/read.ts';
import { isDeleting } from '../model/pods.ts';
import { type Call, HeldBids, type Limit } from './held-bids.ts';
import type { Sources } from './parts.ts';
import type { Handovers } from './reconciler.ts';
import type { Answer } from './rules/actions.ts';
import type { Bid } from './rules/sign-off.ts';

export interface Bidder {
  namespace: string;
  name: string;
}

type Parts = Pick<Sources, 'api' | 'config' | 'cache'> & { handovers: Pick<Handovers, 'bid'> };

export class Bids {
  readonly #parts: Parts;
  readonly #held = new HeldBids();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The Lease to store. Unless it is signed off, the gate refuses it, and the successor tries again later. */
  answer(bid: Bid, bidder: Bidder | undefined, call: Call): Promise<Lease> {
    const { cache, handovers } = this.#parts;
    const askMachine = async (limit: Limit): Promise<Answer> => {
      const old = cache.locks.observed(readLease(bid.old));
      if (await this.#isLeaving(bid.writer, bidder)) return 'refused';
      // If `old` is not offered, it was released while an earlier call held this write, and is free to take.
      const answer = old.offer === 'open' ? await handovers.bid(old, limit) : 'clear';
      // A drain can last long enough for the bidder to be deleted too.
      const known = cache.pods.get(bid.writer);
      return known && isDeleting(known.pod) ? 'refused' : answer;
    };
    return this.#held.hold(bid, call, askMachine, bidder?.namespace);
  }

  /** A bidder that is itself being deleted must not get the lock, since it would stop with it a moment later. */
  async #isLeaving(uid: string, bidder: Bidder | undefined): Promise<boolean> {
    const { api, config } = this.#parts;
    if (!bidder || !watches(config, bidder.namespace)) return false;
    const pod = await api.get<Pod>(pathOf(PODS, bidder));
    return pod?.metadata.uid !== uid || isDeleting(pod);
  }
}
