import type { Answer } from './rules/actions.ts';
import type { Facts, HeldBid } from './rules/facts.ts';
import type { Successors } from './rules/successor.ts';

/** A bid that the webhook holds in this replica. */
export interface OpenBid extends Pick<
  HeldBid,
  'old' | 'heldSince' | 'deadline' | 'lastDeadline' | 'isChecked' | 'fence'
> {
  hasHungUp: () => boolean;
  resolve: (answer: Answer) => void;
}

/** What this replica knows of one pod and no object records. Losing it, as at a restart, only ever delays a release. */
export interface Memory extends Pick<
  Facts,
  'fencedAt' | 'stoppedAt' | 'last' | 'proof' | 'bidOn' | 'failedFence'
> {
  bids: Map<number, OpenBid>;
  /** When this replica put it in the Fence, which the cache shows a moment later. */
  raisedAt?: number;
  isProving?: boolean;
  /** The gate could not be held for it, or let the probe through. */
  gateFailed?: boolean;
  successors?: Pick<Successors, 'owners' | 'node' | 'reachesWebhook'> & { readAt: number };
  /** The reports that uncached reads have borne out, so that a lock that is kept costs no call at each look. */
  confirmed: Set<string>;
}

export function emptyMemory(): Memory {
  return { bidOn: [], bids: new Map(), confirmed: new Set() };
}
