/** Whether a shim's mark raises the fence. */
import { identify } from '../holder/identity.ts';
import { type Lock, type LockId, lockKey } from '../locks/lock.ts';
import { parseTime } from '../locks/read.ts';
import type { Pod } from '../objects.ts';
import { isDeleting } from '../pods.ts';
import type { Finding, Reason } from '../reasons/index.ts';
import type { FenceEntry, LeaderSpec } from '../records.ts';

/** With less, the fence might rise after the shim gave up, and stop a leader whose lock is still held. */
const LEAST_LEFT_MS = 500;

/** A shim waits for 1.5 s at most. If its deadline is further off, ours is not the clock that it goes by. */
const MOST_LEFT_MS = 2000;

export interface Mark {
  podUid: string;
  deadline: number;
}

export function parseMark(text: string): Mark | undefined {
  const [podUid, time, ...rest] = text.split('/');
  const deadline = parseTime(time);
  return podUid && deadline !== undefined && rest.length === 0 ? { podUid, deadline } : undefined;
}

export interface FenceRequest {
  mark: Mark;
  /** The lock that bears the mark. */
  lock: LockId;
  /** The pod that the mark names, and its Leader as it is now. */
  pod: Pod;
  leader: LeaderSpec | undefined;
  /** Any other locks that might name the pod. */
  others: Lock[];
  /** Whether the policy, its binding and the Fence all exist. */
  inPlace: boolean;
  now: number;
}

export function decideFence(request: FenceRequest): FenceEntry | Finding {
  const { mark, lock, pod, leader, others, inPlace, now } = request;
  if (!leader?.locks.some((held) => lockKey(held) === lockKey(lock))) return { reason: 'not-holder' };
  if (leader.release !== 'before-stop') return { reason: (leader.reason ?? 'not-pre-stop') as Reason };
  if (!isDeleting(pod)) return { reason: 'not-deleting' };
  if (!inPlace) return { reason: 'fence-missing' };
  if (mark.deadline - now < LEAST_LEFT_MS) return { reason: 'mark-late' };
  if (mark.deadline - now > MOST_LEFT_MS) return { reason: 'clock-skew' };
  // The app may still free by itself what we do not cover. Not in other namespaces, where strangers could add locks.
  const own = others.filter(
    (l) => l.kind === 'Lease' && l.namespace === leader.pod.namespace && identify(l.holder, pod),
  );
  const locks = new Set([...leader.locks, ...own].map((held) => `${lockKey(held)}=${held.holder}`));
  return { ...leader.pod, locks: [...locks] };
}
