import { CONTAINER_ANNOTATION, ELECTION_LABEL, WAIT_ANNOTATION } from '../names.ts';

const NO_HOOK = 'No hook is added, so the pod is treated as after-exit';

/** Why a pod is not enrolled or not injected, and what admission warns about. */
export const INJECTION_REASONS = {
  'not-labelled': `The pod has no ${ELECTION_LABEL} label`,
  disabled: 'The pod is labelled disabled',
  'unknown-mode': `${ELECTION_LABEL} must be pre-stop, after-exit, observe or disabled; nothing is done for this pod`,
  'invalid-annotation': 'An annotation cannot be read; nothing is done for this pod',
  'static-pod': 'A static pod cannot be injected, and is enrolled only by a static target of the install',

  windows: `${NO_HOOK}: the hook runs on Linux only. Label it after-exit`,
  'no-token': `${NO_HOOK}: the hook needs the pod's service account token. Mount it in the container that elects`,
  'container-needed': `${NO_HOOK}: name the container that elects in the annotation ${CONTAINER_ANNOTATION}`,
  'unknown-container': `${CONTAINER_ANNOTATION} must name a container or native sidecar of the pod; no hook is added`,
  'grace-too-short': `${NO_HOOK}: a handoff needs 3 s of the grace period. Raise terminationGracePeriodSeconds`,
  'hook-not-wrappable': `${NO_HOOK}: the container's own preStop cannot be run from inside the pod`,
  'memory-too-low': `${NO_HOOK}: installing the hook needs a memory limit of 16Mi or more`,
  'too-many-containers': `${NO_HOOK}: the pod has too many containers`,
  'name-clash': `${NO_HOOK}: the pod uses a name that the hook needs. Rename it`,
  'injection-failed': `${NO_HOOK}: the webhook failed on it. The log of lease-handoff has the cause`,
  'image-failing': `${NO_HOOK}: other pods cannot pull the hook's image. Mend that, then recreate this pod`,

  'invalid-wait': `${WAIT_ANNOTATION} must be from 1s to 10m, such as 90s or 1m30s; the pod will not wait for a successor`,
  'no-wait': 'The pod will not wait for a successor: that needs the hook in every container',

  'hook-futile': 'The hook is added, but cannot hand the locks over, so they are released after exit',
  'other-hooks':
    "The pod's API writes may be fenced while other preStop hooks still run. If those write to the API, use after-exit",
  'acts-outside-api':
    'The fence stops only writes to the Kubernetes API, and this pod likely acts outside it. If so, use after-exit',
  'outside-credentials':
    'The pod likely acts outside the Kubernetes API, where the fence does not stop it. If so, use after-exit',
  'pull-secrets-displaced':
    "A pod that lists imagePullSecrets gets none from its service account. If it needs the account's, list them too",

  'target-no-namespace':
    "A target matches no namespace that exists. A pattern or selector leaves out kube-system and the install's own",
  'target-no-pod':
    'A target selects no pod. Its selector must match the labels of the pods, not of their workload',
  'target-overruled': 'A target enrols no pod: each that it selects has its own label, or an earlier target',
  'target-needs-webhook':
    'A target with pre-stop or wait needs preStop.enabled. Without it, its pods are treated as after-exit',
  'config-invalid': "The install's ConfigMap is not valid, so the last good targets stay in force",

  'label-misplaced': `${ELECTION_LABEL} has no effect on the workload itself. Put it on the pod template`,
  'wait-misplaced': `${WAIT_ANNOTATION} has no effect on the workload itself. Put it on the pod template`,
  'label-kept': `The pod has its own ${ELECTION_LABEL} label, which is kept`,
  'custom-kind':
    'Only built-in kinds are injected offline. The webhook injects these pods when they are created',
} as const;
