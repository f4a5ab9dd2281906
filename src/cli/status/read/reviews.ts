/**
 * Asks what the controller asks before it trusts a claim: whether the pod has rivals, may write its lock, or may
 * impersonate. The answers go into the rows.
 */
import { accountMay, podMayWrite, waysToImpersonate } from '../../../cluster/client/access.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { searchRivals } from '../../../holder/rival-search.ts';
import { contenders, needsRivalSearch } from '../../../holder/rules/owner.ts';
import { parseConfig } from '../../../model/config/parse.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { groupBy } from '../../../model/group-by.ts';
import { serviceAccountOf } from '../../../model/pods.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { SLOW_DRAIN_SECONDS, usualDrainSeconds } from '../rules/history.ts';
import { byPod, claimIn, type PodRow, type PodRows } from '../rules/rows.ts';
import type { Setup } from '../rules/settings.ts';
import { workloadIn, workloadKey } from '../rules/workloads.ts';
import type { Reader } from './reader.ts';

// A call's time limit also runs while it waits for a socket, so too many calls at once would time out.
const CALLS_AT_ONCE = 16;

export async function review(
  reader: Reader,
  rows: PodRow[],
  setup: Setup,
  histories: HandoverHistory[],
): Promise<void> {
  const { api } = reader;
  const enrolled = rows.filter(({ settings }) => settings);
  await forEach(byPod(enrolled), (own) => addRivals(reader, own, setup));

  // It takes six reviews for each account, so it is asked only where pre-stop is set or a slow drain speaks for it.
  const slow = histories.filter((each) => (usualDrainSeconds(each) ?? 0) >= SLOW_DRAIN_SECONDS);
  const drainsSlowly = new Set(slow.map(({ workload }) => workloadKey(workload)));
  const byAccount = groupBy(rows, ({ pod, settings }) =>
    settings?.mode === 'pre-stop' || drainsSlowly.has(workloadKey(workloadIn(pod)))
      ? [`${pod.metadata.namespace}/${serviceAccountOf(pod) ?? ''}`]
      : [],
  );
  const note =
    'You may not create SubjectAccessReviews, so each pod is taken to be allowed to write its lock, and not to impersonate.';
  await reader.optional(
    forEach(enrolled, (row) => addDenied(api, row)),
    note,
  );
  await reader.optional(
    forEach([...byAccount.values()], (same) => addImpersonation(api, same)),
    note,
  );
}

/** Runs the controller's own search, so that `status` finds the same rivals as the controller would. */
async function addRivals(reader: Reader, own: PodRows, setup: Setup): Promise<void> {
  const claims = own.flatMap((row) => claimIn(row, setup) ?? []).filter(needsRivalSearch);
  if (claims.length === 0) return;
  const config = { ...parseConfig('{}'), namespaces: setup.namespaces, targets: setup.targets };
  const found = await reader.optional(
    searchRivals(reader.api, config, claims),
    'You may not list all pods, so a lock that is shown as covered may have a rival elsewhere.',
  );
  if (!found) return;
  for (const row of own) {
    // Beside what it finds, the controller knows only the enrolled pods.
    const known = row.pods.filter(
      ({ pod, settings }) => pod === row.pod || (settings && watches(setup, pod.metadata.namespace)),
    );
    row.pods = [...new Map([...found, ...known].map((each) => [each.pod.metadata.uid, each])).values()];
  }
}

async function addDenied(api: Api, row: PodRow): Promise<void> {
  for (const pod of contenders(row.election, row.pods)) {
    const allowed = await Promise.all(row.election.map((half) => podMayWrite(api, pod, half)));
    if (allowed.includes(false)) row.denied.push(pod.metadata.uid);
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

async function forEach<T>(items: T[], call: (item: T) => Promise<void>): Promise<void> {
  for (let i = 0; i < items.length; i += CALLS_AT_ONCE) {
    await Promise.all(items.slice(i, i + CALLS_AT_ONCE).map(call));
  }
}
