/** Reads all that `status` needs. It writes nothing: the API server does not store an access review. */
import type { Api } from '../../../cluster/client/api.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { identify } from '../../../model/locks/identity.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { serverVersion } from '../../cluster.ts';
import { findRows, hasExpired, hasPod, type Row } from '../rules/rows.ts';
import type { Setup } from '../rules/settings.ts';
import type { Definition } from '../rules/workloads.ts';
import { readSetup } from './install.ts';
import { listDefinitions, listHistories, listLocks, listPods } from './lists.ts';
import { Reader, required } from './reader.ts';
import { watchRenewals } from './renewals.ts';
import { review } from './reviews.ts';

export interface Survey {
  /** If it is set, `status` shows the locks in this namespace, and those that its pods hold elsewhere. */
  namespace?: string;
  setup: Setup;
  rows: Row[];
  /** These two cover at least the namespace that was asked for, and those of the rows' pods. */
  pods: Pod[];
  definitions: Definition[];
  histories: HandoverHistory[];
  /** What could not be read. */
  notes: string[];
  now: number;
}

/** `lookMs` is how long to watch for renewals, at most. */
export async function survey(api: Api, namespace: string | undefined, lookMs: number): Promise<Survey> {
  await serverVersion(api);
  const reader = new Reader(api);
  const setup = await readSetup(reader);
  const found = await readRows(reader, namespace, setup);
  const histories = setup.state === 'absent' ? [] : await listHistories(reader);

  const rows = found.rows.filter(hasPod);
  const live = rows.map(({ lock }) => lock).filter((l) => l.kind === 'Lease' && !hasExpired(l, found.now));
  const [watchNotes] = await Promise.all([
    watchRenewals(api, live, lookMs),
    review(reader, rows, setup, histories),
  ]);
  return { ...found, namespace, setup, histories, notes: [...reader.notes, ...watchNotes] };
}

async function readRows(
  reader: Reader,
  namespace: string | undefined,
  setup: Setup,
): Promise<Pick<Survey, 'rows' | 'pods' | 'definitions' | 'now'>> {
  const locks = await listLocks(reader, namespace);
  const now = Date.now();
  let pods = await required('pods', namespace, listPods(reader, namespace, locks, setup));
  let definitions = await listDefinitions(reader, namespace);
  let rows = findRows(locks, { namespace, pods, definitions, setup, now });
  if (namespace === undefined) return { rows, pods, definitions, now };

  if (rows.some((row) => mayBeHeldElsewhere(row, namespace, now))) {
    const note = 'You may not list all pods, so a holder in another namespace is not found.';
    const all = await reader.optional(listPods(reader, undefined, locks, setup), note);
    if (all) [pods, rows] = [all, findRows(locks, { pods: all, definitions, setup, now })];
  }
  rows = rows.filter(
    ({ lock, workload, pod, gone }) =>
      lock.namespace === namespace || ((pod ?? gone) && workload?.namespace === namespace),
  );
  for (const other of new Set(rows.filter(hasPod).map(({ workload }) => workload.namespace))) {
    if (other !== namespace) definitions = definitions.concat(await listDefinitions(reader, other));
  }
  return { rows, pods, definitions, now };
}

/** Listing every pod is slow on a large cluster, so it is done only when it could change a row. */
function mayBeHeldElsewhere({ lock, pod, workload, guessed }: Row, namespace: string, now: number): boolean {
  // A namesake in another namespace may be the holder, or its rival.
  if (pod) return guessed || (identify(lock.holder, pod)?.uniqueness ?? 'random') !== 'random';
  // A lock elsewhere may name a deleted pod of this namespace, or a live pod of the same name in a third one.
  const mayBeOurs = lock.namespace === namespace || workload !== undefined;
  return mayBeOurs && lock.holder !== '' && !lock.protection && !hasExpired(lock, now);
}
