/** Reads a pod's peers and owners, to find out whether a successor can appear. */
import { successorsOf } from '../outcome/rules/vacancy.ts';
import type { Claim } from '../holder/rules/claim.ts';
import type { Stored } from '../objects/kubernetes.ts';
import { hasStandby, type Owners, type Scalable, whyNoSuccessor } from './rules/successor.ts';
import { ownerOf, workloadOf } from '../objects/pods.ts';
import type { Finding } from '../objects/reasons/index.ts';
import { unless } from '../kube/errors.ts';
import { DEPLOYMENTS, NAMESPACES, pathOf, REPLICA_SETS, type Resource } from '../kube/paths.ts';
import type { Context } from '../controller/context.ts';

export async function lookForSuccessor(context: Context, claim: Claim): Promise<Finding | undefined> {
  const peers = successorsOf(claim, context.cache.pods.inNamespace(claim.pod.metadata.namespace));
  return whyNoSuccessor(claim.pod, peers, hasStandby(peers) ? {} : await readOwners(context, claim));
}

/** A 403 counts as gone, because deleting a namespace also deletes the controller's RoleBinding in it. */
async function readOwners({ api }: Context, { pod }: Claim): Promise<Owners> {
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
