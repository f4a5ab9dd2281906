/** Looks at the pods around a holder: rivals that could use the same holder string, and possible successors. */
import { parseConfig } from '../../../model/config/parse.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { searchRivals } from '../../../holder/rival-search.ts';
import type { Claim } from '../../../holder/rules/claim.ts';
import { needsRivalSearch, claimBy } from '../../../holder/rules/owner.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { DEPLOYMENTS, pathOf, REPLICA_SETS } from '../../../cluster/client/paths.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { workloadOf } from '../../../model/pods.ts';
import { hasStandby, type Scalable } from '../../../handover/rules/successor.ts';
import { type Holding, ownershipOf } from '../rules/holders.ts';
import type { Setup } from '../rules/settings.ts';
import { type Forecast, forecastSuccessor, peersOf } from '../rules/successor.ts';
import { workloadIn, workloadKey } from '../rules/workloads.ts';
import { inBatches } from './lists.ts';

/** Runs the controller's own search, so that `status` finds the same rivals as the controller would. */
export async function addRivals(
  api: Api,
  holdings: Holding[],
  setup: Setup,
  notes: string[],
): Promise<Holding[]> {
  const config = { ...parseConfig('{}'), namespaces: setup.namespaces, targets: setup.targets };
  const contestable = new Map(holdings.map((holding) => [holding, contestableClaim(holding, setup)]));
  const allClaims = [...contestable.values()].filter((claim) => claim !== undefined);
  const byPod = groupBy(allClaims, ({ pod }) => [pod.metadata.uid]);
  const searched = await inBatches([...byPod.values()], async (claims) => {
    const { pod } = claims[0];
    const all = await unless([403], searchRivals(api, config, claims));
    const nearby = { ...config, namespaces: [pod.metadata.namespace] };
    const found = all ?? (await unless([403], searchRivals(api, nearby, claims))) ?? [];
    return { pod, found, isWhole: all !== undefined };
  });
  if (searched.some(({ isWhole }) => !isWhole)) {
    notes.push('You may not list all pods, so a lock that is shown as covered may have a rival elsewhere.');
  }
  const results = new Map(searched.map((result) => [result.pod, result]));
  return holdings.map((holding) => {
    const result = holding.pod && contestable.get(holding) && results.get(holding.pod);
    if (!result) return holding;
    // Keep the pods that the controller would know: the enrolled ones from its cache, and those that its search finds.
    const known = holding.candidates.filter(
      ({ pod, settings }) =>
        !result.isWhole || pod === holding.pod || (settings && watches(setup, pod.metadata.namespace)),
    );
    const byUid = new Map([...result.found, ...known].map((each) => [each.pod.metadata.uid, each]));
    return { ...holding, candidates: [...byUid.values()] };
  });
}

function contestableClaim(holding: Holding, setup: Setup): Claim | undefined {
  const claim = holding.pod && claimBy(ownershipOf(holding, setup), holding.pod.metadata.uid);
  return claim && needsRivalSearch(claim) ? claim : undefined;
}

const SCALABLE = new Map([
  ['Deployment', DEPLOYMENTS],
  ['ReplicaSet', REPLICA_SETS],
]);

/** Adds to each holder whether a successor could come. `workloads` has each workload's pods, by `workloadKey`. */
export async function addForecasts(
  api: Api,
  holdings: Holding[],
  workloads: Map<string, Pod[]>,
  notes: string[],
): Promise<Holding[]> {
  const pods = [...new Set(holdings.flatMap(({ pod }) => pod ?? []))];
  const forecasts = new Map<Pod | undefined, Forecast>(
    await inBatches(pods, async (pod) => {
      const peers = peersOf(pod, workloads.get(workloadKey(workloadIn(pod))) ?? []);
      return [pod, await readForecast(api, pod, peers)] as const;
    }),
  );
  if ([...forecasts.values()].some(({ type }) => type === 'unknown')) {
    notes.push(
      'You may not get Deployments or ReplicaSets, so no wait is advised for a leader with no standby.',
    );
  }
  return holdings.map((holding) => ({ ...holding, forecast: forecasts.get(holding.pod) }));
}

async function readForecast(api: Api, pod: Pod, peers: Pod[]): Promise<Forecast> {
  const { kind, name } = workloadOf(pod);
  const resource = SCALABLE.get(kind);
  if (!resource || hasStandby(peers)) return forecastSuccessor(pod, peers, undefined);
  try {
    const path = pathOf(resource, { namespace: pod.metadata.namespace, name });
    return forecastSuccessor(pod, peers, await api.get<Scalable>(path));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { type: 'unknown' };
  }
}
