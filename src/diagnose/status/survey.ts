/** Reads what `status` decides on. Nothing is written: an access review is a question, and is not stored. */
import { identify, namesInHolder, namesOfPod } from '../../core/holder/identity.ts';
import { contenders } from '../../core/holder/owner.ts';
import { type Lock, lockKey } from '../../core/locks/lock.ts';
import { ELECTION_LABEL } from '../../core/names.ts';
import type { Pod } from '../../core/objects.ts';
import { findHoldings, hasExpired, type Holding } from '../../core/status/holdings.ts';
import { sketchOf } from '../../core/status/outlook.ts';
import { isEnrolled, type Survey, workloadIn, workloadKey } from '../../core/status/report.ts';
import type { Setup } from '../../core/status/setup.ts';
import { podMayWrite } from '../../kube/access.ts';
import type { Api } from '../../kube/api.ts';
import { hasStatus, unless } from '../../kube/errors.ts';
import { pathOf, PODS } from '../../kube/paths.ts';
import { serverVersion } from '../cluster.ts';
import { collect, inBatches, required } from './lists.ts';
import { listLocks } from './locks.ts';
import { addOutlooks } from './outlooks.ts';
import { watchRenewals } from './renewals.ts';
import { addRivals, type RivalSearch } from './rivals.ts';
import { readSetup } from './setup.ts';

export interface Question {
  /** With one: the locks in it, and the locks that its pods hold elsewhere. */
  namespace: string | undefined;
  /** How long to watch for renewals, at most. */
  lookMs: number;
  search: RivalSearch;
}

export async function survey(
  api: Api,
  { namespace, lookMs, search }: Question,
): Promise<Survey & { notes: string[] }> {
  await serverVersion(api);
  const notes: string[] = [];
  const setup = await readSetup(api, notes);
  const locks = await listLocks(api, namespace, notes);
  const now = Date.now();
  const own = await required('pods', namespace, listPods(api, namespace, locks, setup));
  let { workloads } = own;
  let holdings = findHoldings(locks, own.pods, setup);

  if (namespace !== undefined) {
    if (holdings.some((holding) => mayBeHeldElsewhere(holding, namespace, now))) {
      const everywhere = await unless([403], listPods(api, undefined, locks, setup));
      if (everywhere)
        [holdings, workloads] = [findHoldings(locks, everywhere.pods, setup), everywhere.workloads];
      else notes.push('You may not list all pods, so a holder in another namespace is not found.');
    }
    holdings = holdings.filter(({ lock, pod }) =>
      [lock, pod?.metadata].some((o) => o?.namespace === namespace),
    );
  }
  const judge = async (): Promise<Holding[]> => {
    const contested = await addRivals({ api, search }, holdings, setup, notes);
    return addOutlooks(api, await reviewAccess(api, contested, setup, notes), workloads, notes);
  };
  // They run side by side, and the notes must come in the same order each time.
  const lastNotes: string[] = [];
  const [judged, renewals] = await Promise.all([judge(), watchRenewals(api, holdings, lookMs, lastNotes)]);
  return {
    setup,
    holdings: judged.map((h) => ({ ...h, lock: { ...h.lock, renewals: renewals.get(lockKey(h.lock)) } })),
    pods: own.pods,
    now,
    notes: [...notes, ...lastNotes],
  };
}

interface Pods {
  /** Those that are labelled or enrolled, that have stamped a Lease, or that go by a name in some holder string. */
  pods: Pod[];
  /** A sketch of every pod, by `workloadKey`. */
  workloads: Map<string, Pod[]>;
}

async function listPods(api: Api, namespace: string | undefined, locks: Lock[], setup: Setup): Promise<Pods> {
  const names = new Set(locks.flatMap(({ holder, stamp }) => [...namesInHolder(holder), stamp?.writer]));
  const workloads = new Map<string, Pod[]>();
  const pods = await collect(api, pathOf(PODS, { namespace }), {}, (pod: Pod) => {
    const key = workloadKey(workloadIn(pod));
    const members = workloads.get(key) ?? [];
    workloads.set(key, members);
    members.push(sketchOf(pod));

    const labelled = pod.metadata.labels?.[ELECTION_LABEL] !== undefined || isEnrolled(pod, setup);
    delete pod.metadata.managedFields;
    return labelled || [pod.metadata.uid, ...namesOfPod(pod).keys()].some((name) => names.has(name))
      ? pod
      : undefined;
  });
  return { pods, workloads };
}

/** Listing every pod is slow on a large cluster, so it is done only when it could change a row. */
function mayBeHeldElsewhere({ lock, pod, guessed }: Holding, namespace: string, now: number): boolean {
  // A namesake in another namespace may be the holder, or its rival.
  if (pod) return guessed || (identify(lock.holder, pod)?.uniqueness ?? 'random') !== 'random';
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
  try {
    return await inBatches(holdings, review);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    notes.push(
      'You may not create SubjectAccessReviews, so each pod is taken to be allowed to write its lock.',
    );
    return holdings;
  }
}
