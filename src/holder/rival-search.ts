/**
 * Reads the pods that could have chosen the same holder string as a claimant. The cache has only enrolled pods.
 *
 * No selector finds a pod by `spec.hostname`, and listing every pod would harm a large cluster. So such a namesake is
 * found only under the claimant's service account or, for a lock without a stamp, in the pod's or the lock's namespace.
 */
import type { Config } from '../model/config/schema.ts';
import { settingsFor } from '../model/enrolment/enrol.ts';
import type { Claim } from './rules/claim.ts';
import { namesOfPod } from '../model/locks/identity.ts';
import type { PodInView } from './rules/owner.ts';
import type { Pod } from '../model/kubernetes.ts';
import { isMirror, serviceAccountOf } from '../model/pods.ts';
import type { Api } from '../cluster/client/api.ts';
import { unless } from '../cluster/client/errors.ts';
import { pathOf, PODS } from '../cluster/client/paths.ts';
import { slimPod } from '../cluster/cache/slim-pod.ts';

interface Search {
  namespace?: string;
  fieldSelector?: string;
  /** Ignore a 403, which a listed namespace gives once it is deleted. It must not stop releases in all others. */
  optional?: boolean;
}

/** All `claims` must be of the same pod. `inTurn` may delay each list. */
export async function searchRivals(
  api: Api,
  config: Config,
  claims: Claim[],
  inTurn = (list: () => Promise<Pod[]>) => list(),
): Promise<PodInView[]> {
  const searches = new Map(claims.flatMap((c) => searchesFor(c, config)).map((s) => [JSON.stringify(s), s]));
  const names = new Set(claims.map(({ name }) => name));
  const matters = (pod: Pod): boolean =>
    names.has(undefined) || isMirror(pod) || [...namesOfPod(pod).keys()].some((name) => names.has(name));

  const run = async ({ namespace, fieldSelector }: Search): Promise<Pod[]> => {
    const found: Pod[] = [];
    for await (const { items } of api.pages<Pod>(pathOf(PODS, { namespace }), { query: { fieldSelector } })) {
      found.push(...(items ?? []).filter(matters).map(slimPod));
    }
    return found;
  };
  const lists = await Promise.all(
    [...searches.values()].map((s) =>
      unless(
        s.optional ? [403] : [],
        inTurn(() => run(s)),
      ),
    ),
  );
  return lists
    .flatMap((pods) => pods ?? [])
    .map((pod) => ({ pod, settings: settingsFor(pod, config.targets) }));
}

function searchesFor({ pod, name, knownBy, locks }: Claim, { namespaces }: Config): Search[] {
  const { namespace } = pod.metadata;
  const onNode = `spec.nodeName=${pod.spec.nodeName ?? ''}`;
  if (isMirror(pod)) return [{ namespace, fieldSelector: onNode }];

  const near = [namespace, locks[0].namespace];
  const everywhere = (fieldSelector: string): Search[] =>
    namespaces.length === 0
      ? [{ fieldSelector }]
      : namespaces.map((each) => ({ namespace: each, fieldSelector, optional: !near.includes(each) }));
  const sameAccount = { namespace, fieldSelector: `spec.serviceAccountName=${serviceAccountOf(pod) ?? ''}` };
  if (name === undefined) return [sameAccount];
  if (name === pod.spec.nodeName) return everywhere(onNode);
  const nearby = knownBy === 'stamp' ? [sameAccount] : near.map((each) => ({ namespace: each }));
  return [...nearby, ...everywhere(`metadata.name=${name}`)];
}
