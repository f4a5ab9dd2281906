/**
 * Reads all that `status` needs from the cluster. It writes nothing: the API server does not store an access
 * review.
 */
import { identify, namesInHolder, namesOfPod } from '../../../model/locks/identity.ts';
import { contenders } from '../../../holder/rules/owner.ts';
import { accountMay, podMayWrite, waysToImpersonate } from '../../../cluster/client/access.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { pathOf, PODS } from '../../../cluster/client/paths.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { type Lock, lockKey } from '../../../model/locks/lock.ts';
import { ELECTION_LABEL } from '../../../model/names.ts';
import { isInjected, serviceAccountOf } from '../../../model/pods.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { serverVersion } from '../../cluster.ts';
import { findHoldings, goneHolder, hasExpired, type Holding, workloadNamedIn } from '../rules/holders.ts';
import { measure, SLOW_DRAIN_SECONDS, usualDrainSeconds } from '../rules/history.ts';
import type { Survey } from '../rules/report.ts';
import { settingsOf, type Setup } from '../rules/settings.ts';
import { trimPod } from '../rules/successor.ts';
import { type Definition, workloadIn, workloadKey } from '../rules/workloads.ts';
import { readSetup } from './install.ts';
import { collect, inBatches, listDefinitions, listHistories, listLocks, required } from './lists.ts';
import { addForecasts, addRivals } from './peers.ts';
import { watchRenewals } from './renewals.ts';

export interface Question {
  /** If it is set, `status` shows the locks in this namespace, and those that its pods hold elsewhere. */
  namespace: string | undefined;
  /** How long to watch for renewals, at most. */
  lookMs: number;
}

export async function survey(
  api: Api,
  { namespace, lookMs }: Question,
): Promise<Survey & { notes: string[] }> {
  await serverVersion(api);
  const notes: string[] = [];
  const setup = await readSetup(api, notes);
  const locks = await listLocks(api, namespace, notes);
  const now = Date.now();
  // Some calls run side by side, and the notes must come in the same order each time.
  const [watchNotes, lastNotes]: [string[], string[]] = [[], []];
  const own = await required('pods', namespace, listPods(api, namespace, locks, setup));
  const definitions = await listDefinitions(api, namespace, lastNotes);
  const histories = setup.state === 'absent' ? [] : await listHistories(api, lastNotes);
  const view = { namespace, locks, setup, definitions, now };
  const { holdings, workloads } = await findHolders(api, view, own, notes);
  const judge = async (): Promise<Holding[]> => {
    const contested = await addRivals(api, holdings, setup, notes);
    const reviewed = await reviewAccess(api, contested, setup, notes);
    return addForecasts(api, await reviewImpersonation(api, reviewed, setup, histories), workloads, notes);
  };
  const [judged, renewals] = await Promise.all([judge(), watchRenewals(api, holdings, lookMs, watchNotes)]);
  return {
    ...{ setup, namespace, pods: own.pods, workloads, definitions, histories, now },
    holdings: judged.map((h) => ({ ...h, lock: { ...h.lock, renewals: renewals.get(lockKey(h.lock)) } })),
    notes: [...notes, ...watchNotes, ...lastNotes],
  };
}

interface View {
  namespace: string | undefined;
  locks: Lock[];
  setup: Setup;
  definitions: Definition[];
  now: number;
}

/** `own` are the pods of the namespace that was asked for. */
async function findHolders(
  api: Api,
  { namespace, locks, setup, definitions, now }: View,
  own: Pods,
  notes: string[],
): Promise<{ holdings: Holding[]; workloads: Pods['workloads'] }> {
  const known = definitions.map(({ workload }) => workload);
  const among = ({ pods }: Pods, seen: string | undefined): Holding[] =>
    findHoldings(locks, pods, setup).map((holding) => ({
      ...holding,
      gone: hasExpired(holding.lock, now) ? undefined : goneHolder(holding, known, seen),
    }));
  const near = among(own, namespace);
  if (namespace === undefined) return { holdings: near, workloads: own.workloads };

  // A lock elsewhere may name a deleted pod of this namespace, or a live pod of the same name in a third one.
  const mayBeOurs = ({ pod, lock }: Holding): boolean =>
    !pod && !hasExpired(lock, now) && workloadNamedIn(lock, known) !== undefined;
  const looksFurther = near.some(
    (holding) => mayBeHeldElsewhere(holding, namespace, now) || mayBeOurs(holding),
  );
  const all = looksFurther ? await unless([403], listPods(api, undefined, locks, setup)) : undefined;
  if (looksFurther && !all)
    notes.push('You may not list all pods, so a holder in another namespace is not found.');
  const holdings = (all ? among(all, undefined) : near).filter(({ lock, pod, gone }) =>
    [lock, pod?.metadata, gone?.workload].some((each) => each?.namespace === namespace),
  );
  return { holdings, workloads: (all ?? own).workloads };
}

interface Pods {
  /** The pods that are labelled, enrolled or injected, or that a stamp or a holder string points to. */
  pods: Pod[];
  /** Every pod, cut down by `trimPod`, and grouped by `workloadKey`. */
  workloads: Map<string, Pod[]>;
}

async function listPods(api: Api, namespace: string | undefined, locks: Lock[], setup: Setup): Promise<Pods> {
  const names = new Set(locks.flatMap(({ holder, stamp }) => [...namesInHolder(holder), stamp?.writer]));
  const workloads = new Map<string, Pod[]>();
  const pods = await collect(api, pathOf(PODS, { namespace }), {}, (pod: Pod) => {
    const key = workloadKey(workloadIn(pod));
    const members = workloads.get(key) ?? [];
    workloads.set(key, members);
    members.push(trimPod(pod));

    const isOurs =
      pod.metadata.labels?.[ELECTION_LABEL] !== undefined ||
      settingsOf(pod, setup) !== undefined ||
      isInjected(pod.spec);
    delete pod.metadata.managedFields;
    return isOurs || [pod.metadata.uid, ...namesOfPod(pod).keys()].some((name) => names.has(name))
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
    if (!pod || !settingsOf(pod, setup)) return holding;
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
      'You may not create SubjectAccessReviews, so each pod is taken to be allowed to write its lock, and not to impersonate.',
    );
    return holdings;
  }
}

/** It takes six reviews for each account, so it asks only where pre-stop is set or a slow drain speaks for it. */
async function reviewImpersonation(
  api: Api,
  holdings: Holding[],
  setup: Setup,
  histories: HandoverHistory[],
): Promise<Holding[]> {
  const slow = histories.filter((each) => (usualDrainSeconds(measure(each)) ?? 0) >= SLOW_DRAIN_SECONDS);
  const drainsSlowly = new Set(slow.map(({ workload }) => workloadKey(workload)));
  const answers = new Map<string, Promise<boolean>>();
  const review = async (account: { namespace: string; name: string }): Promise<boolean> => {
    for (const way of waysToImpersonate(account.namespace)) {
      if (await unless([403], accountMay(api, account, way))) return true;
    }
    return false;
  };
  return inBatches(holdings, async (holding) => {
    const { pod } = holding;
    const name = pod && serviceAccountOf(pod);
    if (!pod || !name) return holding;
    if (settingsOf(pod, setup)?.mode !== 'pre-stop' && !drainsSlowly.has(workloadKey(workloadIn(pod))))
      return holding;
    const account = { namespace: pod.metadata.namespace, name };
    const answer = answers.get(lockKey(account)) ?? review(account);
    answers.set(lockKey(account), answer);
    return { ...holding, mayImpersonate: await answer };
  });
}
