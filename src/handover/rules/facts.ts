/** All that the machine knows of one pod. read.ts gathers it. A time that ends in `At` is on the monotonic clock. */
import type { Claim } from '../../holder/rules/claim.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import type { Lock } from '../../model/locks/lock.ts';
import type { Finding } from '../../model/reasons/index.ts';
import type { Leader, LeaderSpec } from '../../model/records.ts';
import type { Instant } from '../../model/time.ts';
import type { Action } from './actions.ts';
import type { Successors } from './successor.ts';
import type { Phase } from '../../model/phase.ts';
import type { Pod } from '../../model/kubernetes.ts';
import type { Heartbeats } from './heartbeats.ts';

export interface Facts {
  now: Instant;
  /** Absent if the pod is not enrolled, or is long gone. */
  enrolled?: EnrolledPod;
  /** One for each lock that points to the pod, whether it is the owner or not. */
  claims: Claim[];
  /** The Leases that it offers. These go by the stamp alone, so that an offer ends even if the pod is not known. */
  offers: Lock[];
  /** The bids for its locks that this replica holds. */
  bids: HeldBid[];
  leader?: Leader;
  /** Who could take over. It is known only for a pod that is being deleted. */
  successors?: Successors;
  /** Known only while one of its locks is overdue. */
  silence?: Silence;
  install: { hasFence: boolean; fenceInPlace: boolean; gateInPlace: boolean };

  /** When this replica first knew that the pod is in the Fence, and that it is told to stop. */
  fencedAt?: number;
  stoppedAt?: number;
  /** The phase at its last look, and since when that had lasted. */
  last?: { phase: Phase; since: number };
  /** The outcome of its last try to prove that the API server refuses the pod. */
  proof?: { isProven: boolean; at: number };
  /** The keys of the locks for which it has had the pod fenced on a bid. */
  bidOn: string[];
  /** Why it could not raise the fence, and for which mark, if for one. */
  failedFence?: { mark?: string; finding: Finding };
}

/** What tells whether a leader that has stopped renewing is on a lost node, and may be replaced. */
export interface Silence {
  /** Since when this replica has watched pods and Leases without a break. Absent while it cannot. */
  inContactSince?: number;
  mayReplace: boolean;
  heartbeats?: Heartbeats;
  /** The workload's other pods. */
  peers: Pod[];
  /** When the watch first showed that the pod is deleted. */
  deletedAt?: number;
  /** When a silent leader of its workload was last deleted. */
  lastReplacedAt?: number;
}

/** A successor's write, which the webhook holds until the machine answers. */
export interface HeldBid {
  id: number;
  /** The version of the Lease that the write replaces. */
  old: Lock;
  /** The Lease as it is now, if it still exists. */
  current?: Lock;
  heldSince: number;
  /** When this call of the webhook must answer, and when the last of the chain must, as far as is known. */
  deadline: number;
  lastDeadline: number;
  hasHungUp: boolean;
  /** Whether the Lease and the pod have been read uncached since it came. The webhook's caller is not authenticated. */
  isChecked: boolean;
  fence?: 'proven' | 'failed';
}

/** `plan` is what the pod's Leader should say of its locks and its wait. There is none if it owns no lock. */
export type Rule = (facts: Facts, plan: LeaderSpec | undefined) => Action[];
