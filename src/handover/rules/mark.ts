/** Whether a shim's mark raises the fence. */
import { type LockId, lockKey } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isDeleting } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { parseTime } from '../../model/time.ts';

/** With less time left, the fence might rise after the shim gave up. The pod would hold its lock and could not work. */
const LEAST_LEFT_MS = 500;

/** A shim waits for 1.5 s at most. A deadline that is further off means that its node's clock differs from ours. */
const MOST_LEFT_MS = 2000;

export interface Mark {
  podUid: string;
  deadline: number;
  /** The shim asks only whether it may wait for a successor. Such a mark raises no fence. */
  asksToWait?: true;
}

export function parseMark(text: string): Mark | undefined {
  const [podUid, time, ...rest] = text.split('/');
  const deadline = parseTime(time);
  if (!podUid || deadline === undefined) return undefined;
  if (rest.length === 0) return { podUid, deadline };
  return rest.join('/') === 'wait' ? { podUid, deadline, asksToWait: true } : undefined;
}

export interface FenceRequest {
  mark: Mark;
  /** The lock that bears the mark. */
  lock: LockId;
  /** The pod that the mark names, and its Leader as it is now. */
  pod: Pod;
  leader: LeaderSpec | undefined;
  /** Whether the policy, its binding and the Fence all exist. */
  inPlace: boolean;
  now: number;
}

export function whyNoFence(request: FenceRequest): Finding | undefined {
  const { lock, leader } = request;
  if (!leader?.locks.some((held) => lockKey(held) === lockKey(lock))) return { reason: 'not-holder' };
  if (leader.release !== 'before-stop') return { reason: (leader.reason ?? 'not-pre-stop') as Reason };
  return whyNotNow(request);
}

/** The checks that need no access review, and so can be made first. */
export function whyNotNow(
  request: Pick<FenceRequest, 'mark' | 'pod' | 'inPlace' | 'now'>,
): Finding | undefined {
  const left = request.mark.deadline - request.now;
  if (!isDeleting(request.pod)) return { reason: 'not-deleting' };
  if (!request.inPlace) return { reason: 'fence-missing' };
  if (left < LEAST_LEFT_MS) return { reason: 'mark-late' };
  return left > MOST_LEFT_MS ? { reason: 'clock-skew' } : undefined;
}
