/** Whether anybody can come and ask for the locks of a pod that is being deleted. If not, it must not wait, or be fenced. */
import type { Metadata, Pod } from '../../model/kubernetes.ts';
import {
  isDeleting,
  isFinished,
  isMirror,
  longRunningContainers,
  ownerOf,
  workloadOf,
} from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import type { Claim, PodWithSettings } from '../../holder/rules/claim.ts';
import { waitWindow } from './wait.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';

/** The fields that a ReplicaSet and a Deployment share, and a Deployment's strategy. */
export interface Scalable {
  metadata: Metadata;
  spec?: { replicas?: number; strategy?: { type?: string } };
  status?: { conditions?: { type: string; status: string }[] };
}

/** Each is absent if the pod has none, or it is gone. No other owner is trusted to replace a pod that still runs. */
export interface Owners {
  namespace?: { metadata: Metadata };
  replicaSet?: Scalable;
  deployment?: Scalable;
}

/** Who could take over from a pod that is being deleted. The node and the webhook matter only to one that waits. */
export interface Successors {
  peers: Pod[];
  /** The locks that the peers own, and that the pod does not hold. */
  peerClaims: Claim[];
  owners: Owners;
  node?: Scalable;
  reachesWebhook: boolean;
}

export function whyWaitIsPointless(pod: Pod, successors: Successors): Finding | undefined {
  const { peers, peerClaims, owners, node, reachesWebhook } = successors;
  if (peerClaims.some((other) => hasMovedOn(pod, other))) return { reason: 'other-lock' };
  if (isGoingDown(node)) return { reason: 'node-going-down' };
  return whyNoSuccessor(pod, peers, owners) ?? (reachesWebhook ? undefined : { reason: 'webhook-away' });
}

/** `peers` are the workload's other pods that are not being deleted. */
export function hasStandby(peers: Pod[]): boolean {
  return peers.some((peer) => peer.status?.phase === 'Running');
}

/** With a peer that runs or is starting, the owners do not matter. */
export function dependsOnOwners(peers: Pod[]): boolean {
  return peers.every(isFinished);
}

export function whyNoSuccessor(pod: Pod, peers: Pod[], owners: Owners): Finding | undefined {
  if (hasStandby(peers)) return undefined;
  const pending = peers.filter((peer) => !isFinished(peer));
  const blocker = blockerOf(pod, pending, owners);
  if (blocker) return { reason: 'successor-blocked', detail: blocker };
  return pending.length > 0 || willReplace(owners) ? undefined : { reason: 'no-successor' };
}

/**
 * Why the pod's replacement can start only once the pod has ended. A fence would then turn the whole drain into a time
 * without a leader. A workload that is being removed is different: another may be standing by for its lock.
 */
export function whyReplacedAfterExit(pod: Pod, peers: Pod[], owners: Owners): Finding | undefined {
  const finding = whyNoSuccessor(pod, peers, owners);
  const keepsPods = ['StatefulSet', 'DaemonSet'].includes(ownerOf(pod)?.kind ?? '');
  const isReplaced = keepsPods || !dependsOnOwners(peers) || wantsPods(owners.deployment);
  return isReplaced ? finding : undefined;
}

/**
 * Whether `other`, a peer's claim to a lock that the pod does not hold, shows that the workload has moved on to that
 * lock. Its successor will then never ask, and both would work for the whole wait. Replicas that have long divided
 * several locks among them show nothing of the kind.
 */
export function hasMovedOn(pod: Pod, other: Claim): boolean {
  const revisionOf = (each: Pod): unknown =>
    each.metadata.labels?.['controller-revision-hash'] ?? ownerOf(each)?.name;
  return revisionOf(other.pod) !== revisionOf(pod) || (other.acquiredAt ?? 0) >= waitWindow(pod).startedAt;
}

/** A kubelet that shuts down says so at once, and then kills its pods with no sign on them. `Unknown` is a lost node. */
export function isGoingDown(node: Pick<Scalable, 'status'> | undefined): boolean {
  return has(node?.status, 'Ready', 'False');
}

export function wantsPods(owner: Scalable | undefined): boolean {
  return owner !== undefined && !owner.metadata.deletionTimestamp && (owner.spec?.replicas ?? 1) > 0;
}

function willReplace({ namespace, replicaSet, deployment }: Owners): boolean {
  if (!namespace || namespace.metadata.deletionTimestamp) return false;
  const isOrphan =
    !deployment && replicaSet?.metadata.ownerReferences?.some(({ kind }) => kind === 'Deployment');
  if (isOrphan || (deployment && !wantsPods(deployment))) return false;
  // Recreate makes the new pods only once the old ones are gone. It does replace a single pod at once.
  return (
    wantsPods(replicaSet) || (deployment !== undefined && deployment.spec?.strategy?.type !== 'Recreate')
  );
}

/** What this pod may hold that its replacement needs. A PodDisruptionBudget does not count: it delays only evictions. */
function blockerOf({ spec }: Pod, pending: Pod[], { replicaSet, deployment }: Owners): string | undefined {
  // The pod does not show whether its volume can be shared, so assume that the replacement must wait for it.
  if (spec.volumes?.some((volume) => volume.persistentVolumeClaim)) return 'a PersistentVolumeClaim';
  if (pending.length === 0) {
    const refused = [replicaSet, deployment].some((owner) => has(owner?.status, 'ReplicaFailure', 'True'));
    return refused ? 'its creation is refused, as by a quota' : undefined;
  }
  if (!pending.every(({ status }) => has(status, 'PodScheduled', 'False'))) return undefined;
  if (longRunningContainers(spec).some(({ ports }) => ports?.some((port) => port.hostPort)))
    return 'a host port';
  return spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution
    ? 'anti-affinity'
    : undefined;
}

function has(status: Scalable['status'], type: string, value: string): boolean {
  return status?.conditions?.some((each) => each.type === type && each.status === value) ?? false;
}

/** The pods that should take over. Static and bare pods have no workload, but they can share a target. */
export function successorsOf(claim: PodWithSettings, enrolled: Iterable<EnrolledPod>): Pod[] {
  const { namespace, uid } = claim.pod.metadata;
  const { kind, name } = workloadOf(claim.pod);
  const isPeer = ({ pod, settings }: EnrolledPod): boolean => {
    const workload = workloadOf(pod);
    const byTarget = (isMirror(pod) || kind === 'Pod') && settings === claim.settings;
    return byTarget || (workload.kind === kind && workload.name === name);
  };
  return [...enrolled]
    .filter(({ pod, goneAt }) => pod.metadata.namespace === namespace && goneAt === undefined)
    .filter((other) => other.pod.metadata.uid !== uid && !isDeleting(other.pod) && isPeer(other))
    .map(({ pod }) => pod);
}
