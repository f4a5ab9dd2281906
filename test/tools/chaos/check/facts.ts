/**
 * What a run leaves for the checker. A revision is etcd's, and orders changes of all kinds. Times are in
 * milliseconds since the epoch, on the one clock that the whole lab shares.
 */

/** A leader's write that the API server accepted. */
export interface Write {
  lock: string;
  pod: string;
  /** Differs for each spell of leadership, also within one process. */
  term: string;
  revision: number;
}

/** One state of a Lease. Those just before a restart of the API server may be missing. */
export interface LockState {
  lock: string;
  /** Empty, a pod's name which `_` and more may follow, or a string that is new in each process or pod. */
  holder: string;
  /** The UID of the pod that offers it. The holder is then empty. */
  offeredBy?: string;
  /** The annotation that lets a successor's write through the gate. */
  signedOff?: string;
  /** The field manager that last set renewTime. */
  manager: string | undefined;
  acquiredAt: number;
  renewedAt: number;
  durationMs: number;
  revision: number;
  at: number;
}

/** A pod's first appearance in the Fence. */
export interface Fencing {
  pod: string;
  uid: string;
  revision: number;
  at: number;
}

/** One run of a container that may act as leader, as the pod's status has shown it. The elector's is `app`. */
export interface Run {
  pod: string;
  uid: string;
  node: string;
  container: string;
  startedAt: number;
  finishedAt?: number;
}

/** A pod's deletion that neither the run nor Kubernetes asked for. */
export interface Deletion {
  pod: string;
  node: string;
  forced: boolean;
  revision: number;
  at: number;
}

export interface Fault {
  kind: string;
  /** The node whose heartbeats it stops. */
  silences?: string;
  /** The part that it takes away, if that is not the product's own. */
  removes?: 'policy' | 'fence' | 'apiserver';
  /** Whether the API server logged meanwhile that it could not find the Fence's kind, which leaves only the backup. */
  policySkipped?: boolean;
  /** From before it began until it had been undone. */
  from: { revision: number; at: number };
  to: { revision: number; at: number };
}

export const isDuring = ({ from, to }: Fault, at = NaN): boolean => from.at <= at && at <= to.at;

export const FORCED = 'delete by force';
export const BESIDE_PROXY = 'crash beside a proxy';
export const LOST_NODE = 'node lost';
export const LONG_OUTAGE = 'API server away for longer than a lease';

export interface Ending {
  kind: string;
  pods: string[];
  at: number;
}

export interface ShimRun {
  pod: string;
  /** From the first time that its process was seen to the last. */
  livedMs: number;
  /** How much of that its threads spent waiting for a CPU. */
  starvedMs: number;
  /** How much of it the run kept it frozen. */
  frozenMs: number;
  /** Its pod's `wait`, or 0. */
  waitMs: number;
}

export interface Facts {
  writes: Write[];
  /** Whether the watch on the writes missed any. */
  writesMissed: boolean;
  locks: LockState[];
  /** The `wait` of each lock whose workload has one. */
  waitMs: Record<string, number>;
  /** The locks whose workload is in that mode. */
  preStop: string[];
  fencings: Fencing[];
  runs: Run[];
  deletions: Deletion[];
  /** By pod UID, a time at or before its deletion. */
  deletedAt: Record<string, number>;
  /** By pod UID, when its object was seen to go. */
  goneAt: Record<string, number>;
  /** Attempts to create a labelled pod that failed. */
  refusals: { message: string; at: number }[];
  shims: ShimRun[];
  endings: Ending[];
  faults: Fault[];
  /** Locks that had no leader at the end. */
  leaderless: string[];
  /** Leaders, fence entries, marks and offers that outlasted their pods and the wait at the end. */
  leaks: string[];
}

export interface Finding {
  /**
   * `violation`: a promise was broken. `by-design`: an administrator removed the fence under a released leader.
   * `expiry`: the lock expired under a live leader, as it would have without the product.
   * `namesake`: after a forced delete or a cut, the next run led under the same holder string, with no release.
   */
  verdict: 'violation' | 'by-design' | 'expiry' | 'namesake';
  kind:
    | 'late-write'
    | 'no-grounds'
    | 'leader-deleted'
    | 'gate-open'
    | 'healthy-fenced'
    | 'pod-refused'
    | 'late-shutdown'
    | 'leak'
    | 'leaderless'
    | 'no-evidence';
  detail: string;
}
