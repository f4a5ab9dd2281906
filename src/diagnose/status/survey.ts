/** Reads what `status` decides on. Nothing is written: an access review is a question, and is not stored. */
import { identify, namesInHolder, namesOfPod } from '../../core/holder/identity.ts';
import { contenders } from '../../core/holder/owner.ts';
import type { Lock } from '../../core/locks/lock.ts';
import { ELECTION_LABEL } from '../../core/names.ts';
import type { Pod } from '../../core/objects.ts';
import { findHoldings, hasExpired, type Holding } from '../../core/status/holdings.ts';
import { isEnrolled, type Survey } from '../../core/status/report.ts';
import type { Setup } from '../../core/status/setup.ts';
import { podMayWrite } from '../../kube/access.ts';
import type { Api } from '../../kube/api.ts';
import { hasStatus, unless } from '../../kube/errors.ts';
import { pathOf, PODS } from '../../kube/paths.ts';
import { serverVersion } from '../cluster.ts';
import { collect, required } from './lists.ts';
import { listLocks } from './locks.ts';
import { readSetup } from './setup.ts';

// A call's time limit also runs while it waits for a socket.
const REVIEWS_AT_ONCE = 16;

/** With a namespace: the locks in it, and the locks that its pods hold elsewhere. */
export async function survey(api: Api, namespace: string | undefined): Promise<Survey & { notes: string[] }> {
  await serverVersion(api);
  const notes: string[] = [];
  const setup = await readSetup(api, notes);
  const locks = await listLocks(api, namespace, notes);
  const now = Date.now();
  const pods = await required('pods', namespace, listPods(api, namespace, locks, setup));
  let holdings = findHoldings(locks, pods, setup);

  if (namespace !== undefined) {
    if (holdings.some((holding) => mayBeHeldElsewhere(holding, namespace, now))) {
      const everywhere = await unless([403], listPods(api, undefined, locks, setup));
      if (everywhere) holdings = findHoldings(locks, everywhere, setup);
      else notes.push('You may not list all pods, so a holder in another namespace is not found.');
    }
    holdings = holdings.filter(({ lock, pod }) =>
      [lock, pod?.metadata].some((o) => o?.namespace === namespace),
    );
  }
  return { setup, holdings: await reviewAccess(api, holdings, setup, notes), pods, now, notes };
}

/** Those that are labelled or enrolled, that have stamped a Lease, or that go by a name in some holder string. */
function listPods(api: Api, namespace: string | undefined, locks: Lock[], setup: Setup): Promise<Pod[]> {
  const names = new Set(locks.flatMap(({ holder, stamp }) => [...namesInHolder(holder), stamp?.writer]));
  return collect(api, pathOf(PODS, { namespace }), {}, (pod: Pod) => {
    const labelled = pod.metadata.labels?.[ELECTION_LABEL] !== undefined || isEnrolled(pod, setup);
    delete pod.metadata.managedFields;
    return labelled || [pod.metadata.uid, ...namesOfPod(pod).keys()].some((name) => names.has(name))
      ? pod
      : undefined;
  });
}

/** Listing every pod is slow on a large cluster, so it is done only when it could change a row. */
function mayBeHeldElsewhere({ lock, pod, guessed }: Holding, namespace: string, now: number): boolean {
  // A namesake in another namespace may be the holder, or its rival.
  if (pod) return guessed || identify(lock.holder, pod)?.uniqueness === 'stable';
  return lock.namespace === namespace && lock.holder !== '' && !lock.protection && !hasExpired(lock, now);
}

async function reviewAccess(
  api: Api,
  holdings: Holding[],
  setup: Setup,
  notes: string[],
): Promise<Survey['holdings']> {
  const review = async (holding: Holding): Promise<Survey['holdings'][number]> => {
    const { pod, election } = holding;
    if (!pod || !isEnrolled(pod, setup)) return holding;
    const denied = [];
    for (const each of contenders(election, holding.candidates)) {
      const allowed = await Promise.all(election.map((half) => podMayWrite(api, each, half)));
      if (allowed.includes(false)) denied.push(each.metadata.uid);
    }
    return { ...holding, denied };
  };
  const reviewed: Survey['holdings'] = [];
  try {
    for (let i = 0; i < holdings.length; i += REVIEWS_AT_ONCE) {
      reviewed.push(...(await Promise.all(holdings.slice(i, i + REVIEWS_AT_ONCE).map(review))));
    }
    return reviewed;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    notes.push(
      'You may not create SubjectAccessReviews, so each pod is taken to be allowed to write its lock.',
    );
    return holdings;
  }
}
