/** The public names. Users' manifests and running shims depend on every one of them. */

export const PRODUCT = 'lease-handoff';
export const GROUP = 'lease-handoff.io';
export const API_VERSION = `${GROUP}/v1alpha1`;

export const ELECTION_LABEL = `${GROUP}/election`;
export const LOCKS_ANNOTATION = `${GROUP}/locks`;
export const CONTAINER_ANNOTATION = `${GROUP}/container`;
export const ON_CRASH_ANNOTATION = `${GROUP}/on-crash`;
export const CLEAR_ANNOTATION = `${GROUP}/clear`;
export const WAIT_ANNOTATION = `${GROUP}/wait`;
export const ACTS_OUTSIDE_API_ANNOTATION = `${GROUP}/acts-outside-api`;

/** Set on a Lease by the shim. */
export const LEAVING_ANNOTATION = `${GROUP}/leaving`;
/** Set on a Lease by the controller, to the text of a mark that it will not act on. */
export const DECLINED_ANNOTATION = `${GROUP}/declined`;
/** Sends a Lease's acquisitions to the webhook, which writes the stamp. */
export const WATCHED_LABEL = `${GROUP}/watched`;
export const STAMP_ANNOTATION = `${GROUP}/holder`;
/** The UID of the pod that offers a Lease, and the time up to which the gate guards the offer. */
export const OFFERED_LABEL = `${GROUP}/offered`;
export const UNTIL_ANNOTATION = `${GROUP}/until`;
/** The resourceVersion of the offered Lease that a successor's write may replace. */
export const SIGNED_OFF_ANNOTATION = `${GROUP}/signed-off`;
/** Passes a bid from one entry of the webhook to the next. It is on the write in admission, and is not stored. */
export const HELD_ANNOTATION = `${GROUP}/held`;
/** Changed on the objects of a wake rule. */
export const WOKEN_ANNOTATION = `${GROUP}/woken`;

/** The one Fence object. */
export const FENCE_NAME = 'default';
/** The ValidatingAdmissionPolicy and its binding. The shim looks for this name in a refusal. */
export const FENCE_POLICY = 'lease-handoff-fence';
/** The policy and binding that read the Fence's backup. */
export const BACKUP_POLICY = `${FENCE_POLICY}-backup`;
/** With a pod's UID, an annotation of the install's Namespace. */
export const BACKUP_PREFIX = `fenced.${GROUP}/`;
/** On the Fence and on the install's Namespace while they fence nobody. The policies then cost a write next to nothing. */
export const IDLE_LABEL = `${GROUP}/idle`;
/** Where earlier releases stored which pod each of those UIDs is. It is read and removed, and never written. */
export const BACKUP_PODS_ANNOTATION = `${GROUP}/fenced-pods`;
/** The service account as which the controller probes the fence, and the one ConfigMap that it may patch. */
export const PROOF_NAME = 'lease-handoff-proof';
/** The policy and binding that guard an offered Lease. The shim looks for this name in a refusal. */
export const GATE_POLICY = 'lease-handoff-gate';
/** The gate refuses every write that has it, which proves that the gate is in force. */
export const GATE_PROBE_ANNOTATION = `${GROUP}/gate-probe`;

/** The role with the controller's rights on pods and Leases, and the one with its rights on finalizers. */
export const ELECTIONS_ROLE = 'lease-handoff-elections';
export const REMOVAL_ROLE = 'lease-handoff-removal';
/** Keeps what the controller needs in order to finish a removal, while any pod is in flight. */
export const REMOVAL_FINALIZER = `${GROUP}/removal`;

/** The injected volume and the injected init container. */
export const SHIM_NAME = 'lease-handoff-shim';
export const SHIM_FOLDER = '/.lease-handoff';
export const SHIM_PATH = `${SHIM_FOLDER}/shim`;

/** The field managers of our writes. They tell who freed a lock. */
export const SHIM_MANAGER = 'lease-handoff-shim';
export const CONTROLLER_MANAGER = 'lease-handoff';
