import { LOCKS_ANNOTATION } from '../names.ts';

/** Why a lock was freed. */
export const RELEASE_REASONS = {
  fenced: 'Released before SIGTERM, with the pod fenced',
  exited: 'Released after the pod stopped',
  crashed: 'Released after the container ended by itself or was killed',
  'static-pod-removed': 'Released after the node removed the static pod and renewals stopped',
} as const;

/** Why a lock must not look free while its pod runs, whether by a release or by an offer. */
export const TOO_EARLY_REASONS = {
  'not-injected': 'The pod has no hook, so its locks are released after exit',
  'configmap-lock': 'The pod holds a ConfigMap lock, so its locks are released after exit',
  'endpoints-lock': 'The pod holds an Endpoints lock, so its locks are released after exit',
  'no-stamp':
    'A Lease has no stamp for the pod yet, so nothing is released before exit. Its next renewals bring one',
  'not-a-pod':
    "The elector does not write with the pod's own token, so the fence would miss it, and its locks are released after exit",
  'short-lease': 'A Lease of under 5 s gets no stamp, so the locks are released after exit',
  'signals-stop':
    'Others take a blank holder on this Lease to mean that the pod has stopped, so it is released only after exit',
  'too-many-locks': 'The pod holds more than 256 locks, so they are released after exit',
  'halves-differ': 'The two halves of this lock name different holders',
  'half-unreadable': 'Half of the lock is in a namespace that configMapLocks or endpointsLocks does not list',
} as const;

/** The other reasons for leaving a lock alone. */
export const KEEP_REASONS = {
  'protected-lock': 'This lock is no ordinary election and is never written',
  'not-in-locks': `The lock is not named in ${LOCKS_ANNOTATION}`,
  'other-namespace': `The pod has no random name, so without a stamp a lock in another namespace must be named in ${LOCKS_ANNOTATION}`,
  'shared-name': `Other pods can have this holder's name, so without a stamp the lock must be named in ${LOCKS_ANNOTATION}`,
  'shared-holder':
    'Several writers have taken the lock for their own within one lease duration, as namesakes or a heartbeat do',
  'earlier-pod': 'The lock was last written before this pod started',
  'access-denied': "The pod's service account may neither update nor patch this lock",
  'rival-pod': 'Another pod that may be alive could be the holder',

  'not-pre-stop': 'The pod is not in pre-stop mode, or the install has preStop.enabled off',
  'not-holder': 'The pod that marked the lock does not hold it',
  'not-deleting':
    'The hook ran in a pod that is not being deleted, as on a liveness kill, so it is not fenced',
  'mark-late':
    "Less than 0.5 s were left of the hook, or its node's clock is behind, so the pod was not fenced",
  'clock-skew': "The hook's deadline is too far ahead: the node's clock and the controller's disagree",
  'fence-missing': 'The admission policy, its binding or the Fence object is missing',
  'fence-full': 'The Fence has reached its limit of 128 KiB, so the locks are released after exit',
  'fence-failed': 'The controller could not write the Fence in time',
  'no-proof': 'The pod is fenced but its hook did not release the lock, which is left until it exits',

  'no-termination': 'The pod is gone, but the kubelet never reported that it ended',
  'status-unknown': 'The kubelet does not know how a container ended',
  'container-running': `A container that may hold the lock still runs; name@container in ${LOCKS_ANNOTATION} names the one that does`,
  'next-run': "The container's next run may be the holder",
  'renewed-after-exit': 'A container ended, but the lock has been renewed since, so its holder is alive',
  'no-times': 'The lock does not say when it was acquired and renewed',
  'on-crash-keep': 'The container crashed, and the pod asks to keep its lock then',
  'mirror-deleted':
    "The mirror pod's node was not seen to remove it, so the static pod's process may be alive",
} as const;

export const HANDOFF_REASONS = {
  ...RELEASE_REASONS,
  ...TOO_EARLY_REASONS,
  ...KEEP_REASONS,
  'taken-over': 'A successor leads',
  'may-impersonate':
    "The pod's service account may impersonate, and the fence does not stop writes made as someone else",
  stalled: 'The lock is still free although another pod of the workload runs',
} as const;
