import {
  ACTS_OUTSIDE_API_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  WAIT_ANNOTATION,
} from '../names.ts';

const NO_HOOK = 'No hook is added, so the pod is treated as after-exit';

const UNLESS_INSIDE = `so it is handed over after exit. If its leader never does, annotate it ${ACTS_OUTSIDE_API_ANNOTATION}: "false"`;

/** What must go with every advice to name a container. */
export const NO_ELECTOR_SIDECAR = 'Never name an elector sidecar, for which another container works';

/** Why a pod is not enrolled or not injected, and what admission warns about. */
export const INJECTION_REASONS = {
  'not-labelled': `The pod has no ${ELECTION_LABEL} label`,
  disabled: 'The pod is labelled disabled',
  'unknown-mode': `${ELECTION_LABEL} must be enabled, pre-stop, after-exit, observe or disabled; nothing is done for this pod`,
  'invalid-annotation': 'A label or annotation cannot be read; nothing is done for this pod',
  'static-pod': 'A static pod cannot be injected, and is enrolled only by a static target of the install',

  windows: `${NO_HOOK}: the hook runs on Linux only. Label it after-exit`,
  'no-token': `${NO_HOOK}: the hook needs the pod's service account token. Mount it in the container that acts as leader`,
  'container-needed': `${NO_HOOK}: name the only container that acts as leader in the annotation ${CONTAINER_ANNOTATION}. ${NO_ELECTOR_SIDECAR}`,
  'unknown-container': `${CONTAINER_ANNOTATION} must name a container or native sidecar of the pod; no hook is added`,
  'grace-too-short': `${NO_HOOK}: a handoff needs 3 s of the grace period. Raise terminationGracePeriodSeconds`,
  'hook-not-wrappable': `${NO_HOOK}: the container's own preStop cannot be run from inside the pod`,
  'memory-too-low': `${NO_HOOK}: installing the hook needs a memory limit of 16Mi or more`,
  'too-many-containers': `${NO_HOOK}: the pod has too many containers`,
  'name-clash': `${NO_HOOK}: the pod uses a name that the hook needs. Rename it`,
  'injection-failed': `${NO_HOOK}: the webhook failed on it. The log of lease-handoff has the cause`,
  'image-failing': `${NO_HOOK}: an earlier pod of this template was stuck on the hook's image. Mend that, then restart the workload`,
  'injection-refused': `${NO_HOOK}: an earlier pod of this template was refused once it had the hook. Mend that, then restart the workload`,

  'invalid-wait': `${WAIT_ANNOTATION} must be from 1s to 10m, such as 90s or 1m30s; the pod will not wait for a successor`,
  'no-wait':
    'The pod will not wait for a successor: that needs a hook in every container that can end it in time',

  'hook-futile': 'The hook is added, but cannot hand the locks over, so they are released after exit',
  'other-hooks':
    "The pod's API writes may be fenced while other preStop hooks still run. If those write to the API, use after-exit",
  'pull-secrets-displaced':
    "A pod that lists imagePullSecrets gets none from its service account. If it needs the account's, list them too",

  'target-no-namespace':
    "A target matches no namespace that exists. A pattern or selector leaves out kube-system and the install's own",
  'target-no-pod':
    'A target selects no pod. Its selector must match the labels of the pods, not of their workload',
  'target-overruled': 'A target enrols no pod: each that it selects has its own label, or an earlier target',
  'target-needs-webhook':
    'A target with enabled, pre-stop or wait needs preStop.enabled. Without it, its pods are treated as after-exit',
  'config-invalid': "The install's ConfigMap is not valid, so the last good targets stay in force",

  'label-misplaced': `${ELECTION_LABEL} has no effect on the workload itself. Put it on the pod template`,
  'wait-misplaced': `${WAIT_ANNOTATION} has no effect on the workload itself. Put it on the pod template`,
  'label-kept': `The pod has its own ${ELECTION_LABEL} label, which is kept`,
  'custom-kind':
    'Only built-in kinds are injected offline. The webhook injects these pods when they are created',
} as const;

/** Why a lock was freed. */
export const RELEASE_REASONS = {
  fenced: 'Released before SIGTERM, with the pod fenced',
  exited: 'Released after the pod stopped',
  crashed: 'Released after the container ended by itself or was killed',
  'static-pod-removed': 'Released after the node removed the static pod and renewals stopped',
  expired: 'Released after the lock expired, with its holder ended or gone',
  'node-lost': "Released after the lock expired and the pod's node fell silent",
} as const;

const LEFT_TO_KUBERNETES = 'so on a lost node it is left to Kubernetes';

/** Why a leader on a lost node is not deleted to make way for its replacement. */
export const NOT_REPLACED_REASONS = {
  'not-replica-set': `The pod does not belong to a ReplicaSet, ${LEFT_TO_KUBERNETES}`,
  'volume-attached': `The pod's replacement would have to wait for one of its volumes, ${LEFT_TO_KUBERNETES}`,
  'lock-elsewhere': `The pod's lock is in another namespace and is not named in its locks, ${LEFT_TO_KUBERNETES}`,
  'tolerates-lost-node':
    'The pod tolerates an unreachable node for ever, so on a lost node it is not replaced',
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
  'half-unreadable':
    "The lock has two halves, and neither is freed, since the install's values do not let it write both",
  'fixed-holder':
    "The holder string stands in the pod's spec, or an earlier pod used it, so the lock is left for the pod's replacement",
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

  'not-pre-stop': 'The pod is not in pre-stop mode, or the install has no fence',
  'not-holder': 'The pod that marked the lock does not hold it',
  'not-deleting':
    'The hook ran in a pod that is not being deleted, as on a liveness kill, so it is not fenced',
  'mark-late':
    "Less than 0.5 s were left of the hook, or its node's clock is behind, so the pod was not fenced",
  'clock-skew': "The hook's deadline is too far ahead: the node's clock and the controller's disagree",
  'acts-outside-api': `The pod can act outside the Kubernetes API, where no fence stops it, ${UNLESS_INSIDE}`,
  'outside-credentials': `The pod can act with credentials that no fence stops, ${UNLESS_INSIDE}`,
  'may-impersonate': `The pod can impersonate, which no fence stops, ${UNLESS_INSIDE}`,
  'review-failed':
    'It could not be checked whether the pod can impersonate, so for now it is handed over after exit',
  'fence-missing': 'The admission policy, its binding or the Fence object is missing',
  'fence-full': 'The Fence has reached its limit of 128 KiB, so the locks are released after exit',
  'fence-failed': 'The controller could not write the Fence in time',
  'no-proof':
    'The pod is in the Fence, but not every API server is shown to refuse it, so it keeps its lock for now',

  'no-termination': 'The pod is gone, but the kubelet never reported that it ended',
  'status-unknown': 'The kubelet does not know how a container ended',
  'container-running': `A container that may act as leader still runs. If another is the only one that does, say so with name@container in ${LOCKS_ANNOTATION}. ${NO_ELECTOR_SIDECAR}`,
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
  ...NOT_REPLACED_REASONS,
  'taken-over': 'A successor leads',
  stalled: 'Nobody leads: the lock is free or has expired, and no pod of the workload takes it',
} as const;

/** Why a leader does not wait for a successor, or waits no longer. */
export const NO_WAIT_REASONS = {
  'elector-unsuited': 'The election library steps down when its lock looks free, so the pod does not wait',
  'gate-missing':
    'The admission policy that guards offers, or its binding, is missing, so the pod does not wait',
  'no-successor': 'The pod has no standby, and nothing replaces it while it runs',
  'successor-blocked':
    "The pod's replacement needs a volume, a host port, a place or a quota that the pod has",
  'other-lock': 'Another pod of the workload leads by another lock, and will never ask for this one',
  'node-going-down': "The pod's node is shutting down or is not ready, so the pod does not wait",
  'webhook-away':
    'The API server does not reach the webhook, which a successor would need, so the pod does not wait',
  'grace-shortened': "The deletion left no more than the app's own grace period, so the pod does not wait",
  'wait-over': 'No successor asked for the lock in time',
  'retake-overdue': 'The old leader did not renew its offered lock in time, so the offer was withdrawn',
  'offer-ended':
    'The offer ended with no successor: the webhook missed a renewal, or the pod lost its label or a lock',
} as const;

/** What became of a leader that asked to wait for a successor. */
export const OFFER_REASONS = {
  waiting: 'The pod is being deleted, and leads on until a successor asks for the lock',
  'successor-asked':
    'A successor asked for the lock, and got it once the old leader was fenced or had exited',
  ...NO_WAIT_REASONS,
} as const;

/** What only `status` can see: the controller never hears of these locks, or is not there to say so. */
export const STATUS_REASONS = {
  'lock-free': 'Nobody holds the lock',
  'lock-expired': 'The lock has expired, and no pod matches its last holder',
  'holder-gone':
    'The pod that held the lock is gone, and nothing freed it. A successor takes it once it has expired',
  'no-pod':
    'Neither a stamp nor the holder string points to a pod in view. If you know the workload, label it: the stamp then tells',
  'several-pods': 'The holder string does not tell which pod it is',
  'observe-only': 'The pod is in observe mode, so no lock is written',
  'not-installed': 'lease-handoff is not installed',
  'controller-down': 'No replica of lease-handoff is ready: run lease-handoff check',
  'namespace-not-watched': "Add the namespace to the install's namespaces",
  'configmaps-not-watched':
    "The lock, or half of it, is a ConfigMap. To have all of it freed, add its namespace to the install's configMapLocks",
  'endpoints-not-watched':
    "The lock, or half of it, is an Endpoints object. To have all of it freed, add its namespace to the install's endpointsLocks",
  'own-namespace': "Pods in the install's own namespace get no hook",
  'long-drain': 'The pod drains for longer than its lease lasts, and some libraries then end a fenced leader',
  'not-waiting': 'The pod has no standby on another node, and only a pod that waits is replaced',
  'replace-pods-off': 'The pod has no standby on another node, and the install has replacePods off',
  'no-expiry': 'The lock has no duration, or one of 1 s, so it is never released for having expired',
  'not-recreated': 'The hook is added only to new pods, and nothing recreates this one',
  'drains-in-own-hook':
    "The app's own preStop runs first, while the app still leads. If it drains there, pre-stop and wait gain nothing over after-exit",
  'ready-only-as-leader':
    'Its pods seem to be Ready only while they lead. A rollout then deadlocks, since it keeps the old leader until a new pod is Ready',
  'annotation-misplaced': 'An annotation has no effect on the workload itself. Put it on the pod template',
  'label-wins': "The pod's own label wins over any target, so change its pod template",
  'no-selector':
    'No labels tell these pods from others, so no target can select them alone. Label the pod template',
} as const;
