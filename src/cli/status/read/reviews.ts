/**
 * Asks what the controller asks before it trusts a claim: whether the pod or a rival may write the lock, and whether
 * the pod may impersonate. The answers go into the rows.
 */
import { accountMay, podMayWrite, waysToImpersonate } from '../../../cluster/client/access.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { contenders } from '../../../holder/rules/owner.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import type { LockId } from '../../../model/locks/lock.ts';
import { serviceAccountOf } from '../../../model/pods.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { SLOW_DRAIN_SECONDS, usualDrainSeconds } from '../rules/history.ts';
import { isAbandoned, type PodRow, type PodRows } from '../rules/rows.ts';
import { workloadKey } from '../rules/workloads.ts';
import type { Reader } from './reader.ts';

// A call's time limit also runs while it waits for a socket, so too many calls at once would time out.
const CALLS_AT_ONCE = 16;

export async function review(
  reader: Reader,
  rows: PodRow[],
  histories: HandoverHistory[],
  now: number,
): Promise<void> {
  // It takes six reviews for each account, so it is asked only where pre-stop is set or a slow drain speaks for it.
  const slow = histories.filter((each) => (usualDrainSeconds(each) ?? 0) >= SLOW_DRAIN_SECONDS);
  const drainsSlowly = new Set(slow.map(({ workload }) => workloadKey(workload)));
  const byAccount = groupBy(rows, ({ pod, settings, workload }) =>
    settings?.mode === 'pre-stop' || drainsSlowly.has(workloadKey(workload))
      ? [`${pod.metadata.namespace}/${serviceAccountOf(pod) ?? ''}`]
      : [],
  );
  const mayWrite = writeReviews(reader.api);
  const calls = [
    ...rows.filter(({ settings }) => settings).map((row) => () => addDenied(mayWrite, row, now)),
    ...[...byAccount.values()].map((same) => () => addImpersonation(reader.api, same)),
  ].values();
  const work = async (): Promise<void> => {
    for (const call of calls) await call();
  };
  const note =
    'You may not create SubjectAccessReviews, so each pod is taken to be allowed to write its lock, and not to impersonate.';
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, () => reader.optional(work(), note)));
}

type MayWrite = (pod: Pod, lock: LockId) => Promise<boolean>;

/** Most accounts may write every lock of a namespace, and then one review serves for all that they hold. */
function writeReviews(api: Api): MayWrite {
  const answers = new Map<string, Promise<boolean>>();
  return async (pod, lock) => {
    if (pod.metadata.namespace !== lock.namespace) return podMayWrite(api, pod, lock);
    const key = `${lock.kind} ${lock.namespace} ${serviceAccountOf(pod) ?? ''}`;
    if (!answers.has(key)) answers.set(key, podMayWrite(api, pod, { ...lock, name: '' }));
    return (await answers.get(key)) === true || podMayWrite(api, pod, lock);
  };
}

async function addDenied(
  mayWrite: MayWrite,
  { lock, election, pods, denied }: PodRow,
  now: number,
): Promise<void> {
  // A pod that keeps renewing under its own stamp has shown its right, which saves a call for nearly every lock.
  const writer = election.length > 1 || isAbandoned(lock, now) ? undefined : lock.stamp?.writer;
  const others = pods.filter(({ pod }) => pod.metadata.uid !== writer);
  for (const pod of contenders(election, others)) {
    const allowed = await Promise.all(election.map((half) => mayWrite(pod, half)));
    if (allowed.includes(false)) denied.push(pod.metadata.uid);
  }
}

/** The pods of these rows have one service account. */
async function addImpersonation(api: Api, rows: PodRows): Promise<void> {
  const [{ pod }] = rows;
  const [namespace, name] = [pod.metadata.namespace, serviceAccountOf(pod)];
  if (name === undefined) return;
  for (const way of waysToImpersonate(namespace)) {
    if (!(await accountMay(api, { namespace, name }, way))) continue;
    for (const row of rows) row.mayImpersonate = true;
    return;
  }
}
