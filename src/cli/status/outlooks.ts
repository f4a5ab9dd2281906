/** Reads what `outlookOf` decides on. */
import type { Pod } from '../../objects/kubernetes.ts';
import { hasStandby, type Scalable } from '../../offer/rules/successor.ts';
import { workloadOf } from '../../objects/pods.ts';
import type { Holding } from './rules/holdings.ts';
import { type Outlook, outlookOf, peersOf } from './rules/outlook.ts';
import { workloadIn, workloadKey } from './rules/workloads.ts';
import type { Api } from '../../kube/api.ts';
import { hasStatus } from '../../kube/errors.ts';
import { DEPLOYMENTS, pathOf, REPLICA_SETS } from '../../kube/paths.ts';
import { inBatches } from './lists.ts';

const SCALABLE = new Map([
  ['Deployment', DEPLOYMENTS],
  ['ReplicaSet', REPLICA_SETS],
]);

/** `workloads` has the pods of each, by `workloadKey`. */
export async function addOutlooks(
  api: Api,
  holdings: Holding[],
  workloads: Map<string, Pod[]>,
  notes: string[],
): Promise<Holding[]> {
  const pods = [...new Set(holdings.flatMap(({ pod }) => pod ?? []))];
  const outlooks = new Map<Pod | undefined, Outlook>(
    await inBatches(pods, async (pod) => {
      const peers = peersOf(pod, workloads.get(workloadKey(workloadIn(pod))) ?? []);
      return [pod, await readOutlook(api, pod, peers)] as const;
    }),
  );
  if ([...outlooks.values()].some(({ type }) => type === 'unknown')) {
    notes.push(
      'You may not get Deployments or ReplicaSets, so no wait is advised for a leader with no standby.',
    );
  }
  return holdings.map((holding) => ({ ...holding, outlook: outlooks.get(holding.pod) }));
}

async function readOutlook(api: Api, pod: Pod, peers: Pod[]): Promise<Outlook> {
  const { kind, name } = workloadOf(pod);
  const resource = SCALABLE.get(kind);
  if (!resource || hasStandby(peers)) return outlookOf(pod, peers, undefined);
  try {
    const path = pathOf(resource, { namespace: pod.metadata.namespace, name });
    return outlookOf(pod, peers, await api.get<Scalable>(path));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { type: 'unknown' };
  }
}
