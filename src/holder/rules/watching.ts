/** Which Leases get the `watched` label, and with it a stamp. The caller checks that the pod may write the Lease. */
import { namesLock } from '../../enrolment/rules/lock-patterns.ts';
import type { Settings } from '../../enrolment/rules/settings.ts';
import type { Lock } from '../../objects/locks/lock.ts';
import { STAMP_ANNOTATION, WATCHED_LABEL, SIGNED_OFF_ANNOTATION } from '../../objects/names.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { isFinished, isMirror, longRunningContainers } from '../../objects/pods.ts';
import { identify } from './identity.ts';

/** A hung webhook costs a write 1 s, which a shorter Lease cannot spare. */
const SHORTEST_SECONDS = 5;

interface Enrolled {
  pod: Pod;
  settings: Settings;
}

export function canBeStamped({ kind, protection, durationSeconds = 0 }: Lock): boolean {
  return kind === 'Lease' && !protection && durationSeconds >= SHORTEST_SECONDS;
}

/** `observe` writes nothing, and a static pod has no token that could name it. */
export function wantsStamps({ pod, settings }: Enrolled): boolean {
  return settings.mode !== 'observe' && !isMirror(pod) && !isFinished(pod);
}

/** By its `locks` if it has them, and else by the stamp or by name. */
export function pointsTo({ pod, settings }: Enrolled, lock: Lock): boolean {
  if (settings.locks) return namesLock(settings.locks, pod.metadata.namespace, lock);
  return lock.stamp?.writer === pod.metadata.uid || identify(lock.holder, pod) !== undefined;
}

/** Any but a random name says nothing about a lock in another namespace. */
export function isNamedAfter(lock: Lock, pod: Pod): boolean {
  const uniqueness = identify(lock.holder, pod)?.uniqueness;
  return uniqueness === 'random' || (uniqueness !== undefined && lock.namespace === pod.metadata.namespace);
}

/**
 * Whether the pod may be behind a holder string in its namespace that names no pod. A workload that holds a lock by
 * name has shown its elector, unless another container has one too: a CSI provisioner runs beside an attacher.
 */
export function mayHoldUnnamed({ pod, settings }: Enrolled, workloadHoldsByName: boolean): boolean {
  return !settings.locks && (!workloadHoldsByName || longRunningContainers(pod.spec).length > 1);
}

/** Either way it drops the stamp, which nothing has kept true while the label was absent. */
export function watchPatch({ resourceVersion }: Lock, watched: boolean): object {
  const labels = { [WATCHED_LABEL]: watched ? 'true' : null };
  const annotations = { [STAMP_ANNOTATION]: null, [SIGNED_OFF_ANNOTATION]: null };
  return { metadata: { resourceVersion, labels, annotations } };
}
