/** The Leader and Fence objects. Old shims read them for as long as their pods live, so fields are only ever added. */
import type { Clear, Mode } from './enrolment/settings.ts';
import type { LockKind } from './locks/lock.ts';
import type { Stored } from './kubernetes.ts';
import type { Phase } from './phase.ts';

export interface LeaderLock {
  kind: LockKind;
  namespace: string;
  name: string;
  holder: string;
  clear: Clear;
  /** How the holder is known to be this pod. */
  knownBy?: 'stamp' | 'name';
}

/** For a pod whose hook can wait for a successor. */
export interface LeaderWait {
  /** `possible` until the pod is deleted. Its locks are offered only while this is `granted`. */
  wait?: 'possible' | 'granted' | 'declined';
  waitUntil?: string;
  /** A reason code: why the wait is declined. */
  waitReason?: string;
}

export interface LeaderSpec extends LeaderWait {
  pod: { namespace: string; name: string };
  mode: Mode;
  /** Only `offered` is written at once. Any other phase shows once it has lasted a moment. */
  phase?: Phase;
  /** When the locks will be freed. The shim acts on `before-stop` and on nothing else. */
  release: 'before-stop' | 'after-exit' | 'never';
  /** A reason code: why a `pre-stop` pod's locks must wait for its exit. */
  reason?: string;
  locks: LeaderLock[];
  /** The deletion gave a longer grace period than the spec, so the shim leaves the container's end to the kubelet. */
  longerGrace?: boolean;
  /** A successor has asked, so the shim returns. It is the one field that is not derived, and is never unset. */
  stop?: boolean;
}

/** Named by the pod's UID. */
export interface Leader extends Stored {
  spec: LeaderSpec;
}

export interface FenceEntry {
  namespace: string;
  name: string;
  /** Each `namespace/name=holder`: the only Leases that the pod may still write, and only to free them. */
  locks?: string[];
  /**
   * False until each of several API servers has refused the pod. The policy then refuses with 422 instead of 403,
   * which no shim takes for proof. It is absent where there is only one server to ask.
   */
  proven?: boolean;
}

export interface Fence extends Stored {
  pods?: Record<string, FenceEntry>;
}

/** All fenced pods share one object, which etcd limits in size. */
export const MAX_FENCED_LOCKS = 256;
