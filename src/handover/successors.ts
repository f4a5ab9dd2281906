/** Reads what tells whether a wait or a fence can end with a handover: the pod's peers, its owners, its node and the webhook. */
import type { KnownPod } from '../cluster/cache/pods.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import {
  DEPLOYMENTS,
  LEASES,
  NAMESPACES,
  NODES,
  pathOf,
  REPLICA_SETS,
  type Resource,
} from '../cluster/client/paths.ts';
import { type Claim, isOwned } from '../holder/rules/claim.ts';
import { claimBy } from '../holder/rules/owner.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import type { Lease, Pod, Stored } from '../model/kubernetes.ts';
import type { Lock } from '../model/locks/lock.ts';
import { PROBE_PATCH, PROBE_STAMP } from '../model/locks/offer.ts';
import { STAMP_ANNOTATION } from '../model/names.ts';
import { isDeleting, ownerOf, waitOf, workloadOf } from '../model/pods.ts';
import type { Leader } from '../model/records.ts';
import type { Memory } from './memory.ts';
import type { Sources } from './parts.ts';
import { isDeclinedForGood, RECHECK_SUCCESSORS_MS } from './rules/record.ts';
import {
  dependsOnOwners,
  type Owners,
  type Scalable,
  type Successors,
  successorsOf,
} from './rules/successor.ts';
import { parseMark } from './rules/mark.ts';
import { suitsOffer } from './rules/wait.ts';

interface Known {
  memory: Memory;
  leader: Leader | undefined;
  /** Whether something is about to be done, for which the last reads are too old. */
  anew: boolean;
}

export async function readSuccessors(
  sources: Sources,
  enrolled: KnownPod,
  known: Known,
): Promise<Successors | undefined> {
  const { cache } = sources;
  const { pod } = enrolled;
  const { memory, leader, anew } = known;
  const leases = cache.locks.keysStampedBy(pod.metadata.uid).flatMap((key) => cache.locks.lease(key) ?? []);
  const [lease] = leases;
  if (!lease || !isDeleting(pod) || !mayBeAlive(pod) || enrolled.goneAt !== undefined) return undefined;

  const peers = successorsOf(enrolled, cache.pods.inNamespace(pod.metadata.namespace));
  const mayWait =
    waitOf(pod.spec) !== undefined && !isDeclinedForGood(leader?.spec) && leases.every(mayBeOffered);
  const read = (): Promise<Memory['successors']> =>
    readUnwatched(sources, { pod, peers, lease, mayWait }, known);
  // A look at the cache must not fail over these reads. Nothing is granted or fenced before they have been made anew.
  if (isDue(known, mayWait))
    memory.successors = await (anew ? read() : read().catch(() => memory.successors));
  return (
    memory.successors && {
      ...memory.successors,
      peers,
      peerClaims: mayWait ? claimsOf(sources, peers, pod) : [],
    }
  );
}

function isDue({ memory, leader, anew }: Known, mayWait: boolean): boolean {
  // Once a successor has asked, these reads would only hold it up.
  if (memory.bids.size > 0 || memory.fencedAt !== undefined || leader?.spec.stop) return false;
  return (
    anew || (mayWait && monotonicNow() - (memory.successors?.readAt ?? -Infinity) >= RECHECK_SUCCESSORS_MS)
  );
}

async function readUnwatched(
  sources: Sources,
  { pod, peers, lease, mayWait }: { pod: Pod; peers: Pod[]; lease: Lock; mayWait: boolean },
  { memory, leader }: Known,
): Promise<Memory['successors']> {
  const readAt = monotonicNow();
  const [owners, node, reachesWebhook] = await Promise.all([
    readOwners(sources, pod, peers),
    mayWait ? readNode(sources, pod) : memory.successors?.node,
    !mayWait || leader?.spec.wait === 'granted' || probeWebhook(sources, lease),
  ]);
  return { owners, node, reachesWebhook, readAt };
}

/** A shim that asks for the fence has no time for a webhook that hangs. */
function mayBeOffered(lease: Lock): boolean {
  return parseMark(lease.mark)?.asksFor !== 'fence' && suitsOffer(lease);
}

/** The locks that the peers own and that do not point to the pod. */
function claimsOf({ cache, holders }: Sources, peers: Pod[], pod: Pod): Claim[] {
  const own = new Set(cache.locks.keysPointingTo(pod));
  return peers.flatMap((peer) =>
    cache.locks
      .keysPointingTo(peer)
      .filter((key) => !own.has(key))
      .flatMap((key) => claimBy(holders.presume(cache.locks.election(key)), peer.metadata.uid) ?? [])
      .filter(isOwned),
  );
}

async function readNode({ api }: Sources, { spec: { nodeName: name } }: Pod): Promise<Scalable | undefined> {
  return name ? unless([403], api.get<Scalable>(pathOf(NODES, { name }))) : undefined;
}

/** Only the webhook lets a successor through the gate. It is asked before the grant: a renewal that it misses later ends the offer. */
async function probeWebhook({ api }: Sources, lease: Lock): Promise<boolean> {
  const probe = api.patch<Lease>(pathOf(LEASES, lease), PROBE_PATCH, { query: { dryRun: 'All' } });
  const answer = await unless([403, 404], probe);
  return answer !== undefined && answer.metadata.annotations?.[STAMP_ANNOTATION] !== PROBE_STAMP;
}

/** A 403 counts as gone, because deleting a namespace also deletes the controller's RoleBinding in it. */
async function readOwners({ api }: Sources, pod: Pod, peers: Pod[]): Promise<Owners> {
  if (!dependsOnOwners(peers)) return {};
  const { namespace } = pod.metadata;
  const read = (resource: Resource, kind: string, owner = workloadOf(pod)): Promise<Scalable | undefined> =>
    owner.kind === kind
      ? unless([403], api.get<Scalable>(pathOf(resource, { namespace, name: owner.name })))
      : Promise.resolve(undefined);
  const [own, replicaSet, deployment] = await Promise.all([
    unless([403], api.get<Stored>(pathOf(NAMESPACES, { name: namespace }))),
    read(REPLICA_SETS, 'ReplicaSet', ownerOf(pod)),
    read(DEPLOYMENTS, 'Deployment'),
  ]);
  return { namespace: own, replicaSet, deployment };
}
