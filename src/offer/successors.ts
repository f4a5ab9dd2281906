/** Reads what tells whether a wait or a fence can end with a handover: the pod's peers, its owners, its node and the webhook. */
import {
  successorsOf,
  hasMovedOn,
  dependsOnOwners,
  whyReplacedAfterExit,
  isGoingDown,
  type Owners,
  type Scalable,
  whyNoSuccessor,
} from '../handover/rules/successor.ts';
import { type Claim, isOwned } from '../holder/rules/claim.ts';
import type { Lease, Pod, Stored } from '../model/kubernetes.ts';
import { ownerOf, workloadOf } from '../model/pods.ts';
import type { Finding } from '../model/reasons/index.ts';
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
import type { Context } from '../controller/context.ts';
import { claimBy } from '../holder/rules/owner.ts';
import { lockKey } from '../model/locks/lock.ts';
import { STAMP_ANNOTATION } from '../model/names.ts';
import type { LeaderSpec } from '../model/records.ts';
import { whyNoOffer } from '../handover/rules/wait.ts';
import { PROBE_PATCH, PROBE_STAMP } from '../model/locks/offer.ts';

/** `claims` are all those of one pod, which is being deleted. `stored` is what its Leader says now. */
export async function whyWaitIsPointless(
  context: Context,
  claims: [Claim, ...Claim[]],
  stored: LeaderSpec | undefined,
): Promise<Finding | undefined> {
  const [claim] = claims;
  const peers = peersOf(context, claim);
  if (claimsOfPeers(context, claims, peers).some((other) => hasMovedOn(claim.pod, other))) {
    return { reason: 'other-lock' };
  }
  const [owners, node, isAnswered] = await Promise.all([
    readOwners(context, claim, peers),
    readNode(context, claim),
    reachesWebhook(context, claims, stored),
  ]);
  if (isGoingDown(node)) return { reason: 'node-going-down' };
  return whyNoSuccessor(claim.pod, peers, owners) ?? (isAnswered ? undefined : { reason: 'webhook-away' });
}

/** Why a fence would only leave the lock without a leader for as long as the pod drains. */
export async function whyFenceIsPointless(context: Context, claim: Claim): Promise<Finding | undefined> {
  const peers = peersOf(context, claim);
  return whyReplacedAfterExit(claim.pod, peers, await readOwners(context, claim, peers));
}

function peersOf({ cache }: Context, claim: Claim): Pod[] {
  return successorsOf(claim, cache.pods.inNamespace(claim.pod.metadata.namespace));
}

function claimsOfPeers({ cache, holders }: Context, claims: Claim[], peers: Pod[]): Claim[] {
  const own = new Set(claims.map(({ locks }) => lockKey(locks[0])));
  return peers.flatMap((peer) =>
    cache.locks
      .keysPointingTo(peer)
      .filter((key) => !own.has(key))
      .map((key) => holders.presume(cache.locks.election(key)))
      .flatMap((ownership) => claimBy(ownership, peer.metadata.uid) ?? [])
      .filter(isOwned),
  );
}

async function readNode({ api }: Context, { pod }: Claim): Promise<Scalable | undefined> {
  const name = pod.spec.nodeName;
  return name ? unless([403], api.get<Scalable>(pathOf(NODES, { name }))) : undefined;
}

/** Only the webhook lets a successor through the gate. It is asked once: a retake that it misses later ends the offer. */
async function reachesWebhook(
  { api }: Context,
  claims: [Claim, ...Claim[]],
  stored?: LeaderSpec,
): Promise<boolean> {
  if (stored?.waitReason === 'webhook-away') return false;
  if (stored?.wait === 'granted' || whyNoOffer(claims)) return true;
  const probe = api.patch<Lease>(pathOf(LEASES, claims[0].locks[0]), PROBE_PATCH, {
    query: { dryRun: 'All' },
  });
  const lease = await unless([403], probe);
  return lease !== undefined && lease.metadata.annotations?.[STAMP_ANNOTATION] !== PROBE_STAMP;
}

/** A 403 counts as gone, because deleting a namespace also deletes the controller's RoleBinding in it. */
async function readOwners({ api }: Context, { pod }: Claim, peers: Pod[]): Promise<Owners> {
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
