/** Shows `whoseLock` the pods that the controller would show it, so that both find the same rivals. */
import { parseConfig } from '../../config/parse.ts';
import type { Config } from '../../config/schema.ts';
import { watches } from '../../enrolment/rules/namespaces.ts';
import { groupBy } from '../../objects/group-by.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { type Candidate, needsRivalSearch, suspectWithUid } from '../../holder/rules/owner.ts';
import { type Holding, ownershipOf } from './rules/holdings.ts';
import type { Setup } from './rules/setup.ts';
import type { Api } from '../../kube/api.ts';
import { unless } from '../../kube/errors.ts';
import { inBatches } from './lists.ts';

/** The controller's own search. The CLI passes it in, since this folder may not depend on the controller. */
export type RivalSearch = (api: Api, config: Config, claims: Claim[]) => Promise<Candidate[]>;

export async function addRivals(
  { api, search }: { api: Api; search: RivalSearch },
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
    const all = await unless([403], search(api, config, claims));
    const nearby = { ...config, namespaces: [pod.metadata.namespace] };
    const found = all ?? (await unless([403], search(api, nearby, claims))) ?? [];
    return { pod, found, isWhole: all !== undefined };
  });
  if (searched.some(({ isWhole }) => !isWhole)) {
    notes.push('You may not list all pods, so a lock that is shown as covered may have a rival elsewhere.');
  }
  const results = new Map(searched.map((result) => [result.pod, result]));
  return holdings.map((holding) => {
    const result = holding.pod && contestable.get(holding) && results.get(holding.pod);
    if (!result) return holding;
    // The controller's cache has the enrolled pods. It knows any other only by its search.
    const known = holding.candidates.filter(
      ({ pod, settings }) =>
        !result.isWhole || pod === holding.pod || (settings && watches(setup, pod.metadata.namespace)),
    );
    const byUid = new Map([...result.found, ...known].map((each) => [each.pod.metadata.uid, each]));
    return { ...holding, candidates: [...byUid.values()] };
  });
}

function contestableClaim(holding: Holding, setup: Setup): Claim | undefined {
  const claim = holding.pod && suspectWithUid(ownershipOf(holding, setup), holding.pod.metadata.uid)?.claim;
  return claim && needsRivalSearch(claim) ? claim : undefined;
}
