/** Which Leases get the `watched` label, and with it a stamp. The caller checks that the pod may write the Lease. */
import { namesLock } from '../../model/enrolment/lock-patterns.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { STAMP_ANNOTATION, WATCHED_LABEL, SIGNED_OFF_ANNOTATION } from '../../model/names.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isFinished, isMirror, longRunningContainers } from '../../model/pods.ts';
import type { PodWithSettings } from './claim.ts';
import { identify } from '../../model/locks/identity.ts';

/** A hung webhook costs a write 1 s, which a shorter Lease cannot spare. */
const SHORTEST_SECONDS = 5;

export function canBeStamped({ kind, protection, durationSeconds = 0 }: Lock): boolean {
  return kind === 'Lease' && !protection && durationSeconds >= SHORTEST_SECONDS;
}

/** Not in `observe` mode, which writes nothing, nor for a static pod, which has no token that names it. */
export function wantsStamps({ pod, settings }: PodWithSettings): boolean {
  return settings.mode !== 'observe' && !isMirror(pod) && !isFinished(pod);
}

/** Whether the lock may be the pod's: by the pod's `locks` if it has them, and else by stamp or holder string. */
export function pointsTo({ pod, settings }: PodWithSettings, lock: Lock): boolean {
  if (settings.locks) return namesLock(settings.locks, pod.metadata.namespace, lock);
  return lock.stamp?.writer === pod.metadata.uid || identify(lock.holder, pod) !== undefined;
}

/** Whether the holder string is built from the pod's name. Only a random name counts across namespaces. */
export function isNamedAfter(lock: Lock, pod: Pod): boolean {
  const uniqueness = identify(lock.holder, pod)?.uniqueness;
  return uniqueness === 'random' || (uniqueness !== undefined && lock.namespace === pod.metadata.namespace);
}

/**
 * Whether the pod may hold a Lease whose holder string names no pod, such as a bare UUID. That is unlikely if its
 * workload already holds a lock by name, unless it has several containers, as a CSI provisioner and attacher do.
 */
export function mayHoldUnnamed({ pod, settings }: PodWithSettings, workloadHoldsByName: boolean): boolean {
  return !settings.locks && (!workloadHoldsByName || longRunningContainers(pod.spec).length > 1);
}

/** Adds or removes the label. It always drops the stamp, which anyone could have forged while the label was absent. */
export function watchPatch({ resourceVersion }: Lock, watched: boolean): object {
  const labels = { [WATCHED_LABEL]: watched ? 'true' : null };
  const annotations = { [STAMP_ANNOTATION]: null, [SIGNED_OFF_ANNOTATION]: null };
  return { metadata: { resourceVersion, labels, annotations } };
}
