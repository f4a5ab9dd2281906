/** Which pods a change in the cache concerns. It decides nothing: waking a pod too often costs only time. */
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import type { Queue } from '../cluster/queue.ts';
import { startOf } from '../holder/rules/claim.ts';
import { historiesOf } from '../model/container-runs.ts';
import type { Pod } from '../model/kubernetes.ts';
import type { Lock } from '../model/locks/lock.ts';
import { isMereRenewal } from '../model/locks/renewals.ts';
import { isDeleting } from '../model/pods.ts';
import { REMEMBER_POD_MS } from '../model/timings.ts';

/** While a change of settings rolls out, two replicas may disagree on a Leader. They must not undo each other at full speed. */
const AFTER_LEADER_MS = 500;

export function wakeOnChanges(cache: ClusterCache, queue: Pick<Queue, 'add' | 'hurry'>): void {
  const { pods, locks, leaders } = cache;
  const wake = (some: KnownPod[]): void => some.forEach(({ pod }) => queue.add(pod.metadata.uid));
  const isWaiting = ({ pod }: KnownPod): boolean => leaders.get(pod.metadata.uid)?.spec.wait === 'granted';
  /** The pod may be the successor that a leader waits for, or show that none will come. */
  const wakeWaitersBeside = ({ metadata }: Pod): void => {
    const waiters = locks.offered().flatMap((lease) => pods.pointedToBy(lease));
    wake(waiters.filter(({ pod }) => pod.metadata.namespace === metadata.namespace));
  };

  cache.on('pod', (pod) => {
    queue.hurry(pod.metadata.uid);
    // It may have begun or ceased to be another pod's rival.
    for (const lock of locks.pointingTo(pod).flat()) wake(pods.pointedToBy(lock));
    wakeWaitersBeside(pod);
  });

  cache.on('lock', (before, after) => {
    const versions = [before, after].filter((lock) => lock !== undefined);
    const pointed = versions.flatMap((lock) => pods.pointedToBy(lock));
    for (const { offer, stamp } of versions) if (offer === 'open' && stamp) queue.add(stamp.writer);
    if (before && after && isMereRenewal(before, after)) {
      wake(pointed.filter((known) => heedsRenewal(known, before) || isWaiting(known)));
      return;
    }
    for (const { pod } of pointed) queue.hurry(pod.metadata.uid);
    if (before?.holder !== after?.holder) for (const { pod } of pointed) wakeWaitersBeside(pod);
  });

  cache.on('leader', (uid) => {
    if (isInHandover(cache, uid)) queue.add(uid);
    else setTimeout(() => queue.add(uid), AFTER_LEADER_MS).unref();
  });

  let fenced = new Set<string>();
  cache.on('fence', () => {
    const now = new Set(Object.keys(cache.fence?.pods ?? {}));
    for (const uid of now) if (!fenced.has(uid)) queue.add(uid);
    fenced = now;
  });

  let gateInPlace = false;
  cache.on('guard', () => {
    if (gateInPlace !== cache.gateInPlace) for (const uid of leaders.keys()) queue.add(uid);
    gateInPlace = cache.gateInPlace;
  });
}

/**
 * A look covers all of a pod's locks, so one at each renewal would take quadratic time. A renewal matters after an
 * exit, and when it is a pod's first, by which it can take over the lock of an earlier pod with its name.
 */
function heedsRenewal(known: KnownPod, { renewedAt = 0 }: Lock): boolean {
  return hasJustExited(known) || renewedAt < (startOf(known.pod) ?? Infinity);
}

/** Whether a shim or a successor may be waiting for the next look at this pod. */
export function isInHandover({ pods }: ClusterCache, uid: string): boolean {
  const known = pods.get(uid);
  if (!known) return false;
  return isDeleting(known.pod) || known.goneAt !== undefined || hasJustExited(known);
}

function hasJustExited({ pod, runsChangedAt }: KnownPod): boolean {
  return (
    monotonicNow() - runsChangedAt < REMEMBER_POD_MS && historiesOf(pod).some(({ ended }) => ended.length > 0)
  );
}
