/** Reads all that `status` needs. It writes nothing: the API server does not store an access review. */
import type { Api } from '../../../cluster/client/api.ts';
import { monotonicNow } from '../../../cluster/client/clock.ts';
import { Transport } from '../../../cluster/client/transport.ts';
import { identifyStamped } from '../../../model/locks/identity.ts';
import { serverVersion } from '../../cluster.ts';
import { findRows, hasPod, isAbandoned, type Row, type View } from '../rules/rows.ts';
import { readSetup } from './install.ts';
import { listDefinitions, listHistories, listLocks, listPods } from './lists.ts';
import { Reader, required } from './reader.ts';
import { watchRenewals } from './renewals.ts';
import { review } from './reviews.ts';

/**
 * With a `namespace`, `status` shows the locks in it, and those that its pods hold elsewhere. The pods and
 * definitions then cover at least that namespace, and those of the rows' pods.
 */
export interface Survey extends View {
  rows: Row[];
  /** What could not be read. */
  notes: string[];
}

const CATCH_UP_MS = 500;
const DATE_TIMEOUT_MS = 10_000;

/** `lookMs` is how long to watch for renewals, at most. */
export async function survey(api: Api, namespace: string | undefined, lookMs: number): Promise<Survey> {
  await serverVersion(api);
  const reader = new Reader(api);
  const setup = await readSetup(reader);
  const histories = setup.state === 'absent' ? [] : await listHistories(reader);
  const listedAt = monotonicNow();
  const found = await readRows(reader, { namespace, setup, histories, now: await serverTime(api) });

  const rows = found.rows.filter(hasPod);
  const live = rows.map(({ lock }) => lock).filter((l) => l.kind === 'Lease' && !isAbandoned(l, found.now));
  // The watch begins with the renewals since the list, so the time that the other lists took is part of the look.
  const leftMs = Math.max(listedAt + lookMs - monotonicNow(), Math.min(lookMs, CATCH_UP_MS));
  await Promise.all([review(reader, rows, histories, found.now), watchRenewals(reader, live, leftMs)]);
  return { ...found, notes: [...reader.notes] };
}

/** Expiry is judged by the API server's clock, since the user's may be wrong by any amount. */
async function serverTime({ config }: Api): Promise<number> {
  const transport = new Transport(config);
  try {
    const request = { method: 'GET', path: '/version', signal: AbortSignal.timeout(DATE_TIMEOUT_MS) };
    const { headers } = await transport.send(request, await transport.credential());
    return Date.parse(headers.date ?? '') || Date.now();
  } finally {
    transport.close();
  }
}

async function readRows(
  reader: Reader,
  known: Omit<View, 'pods' | 'definitions'>,
): Promise<View & { rows: Row[] }> {
  const { namespace, setup, now } = known;
  const locks = await listLocks(reader, namespace, now);
  const pods = await required('pods', namespace, listPods(reader, namespace, locks, setup));
  const view = { ...known, pods, definitions: await listDefinitions(reader, namespace) };
  let rows = findRows(locks, view);
  if (namespace === undefined) return { ...view, rows };

  if (rows.some((row) => mayBeHeldElsewhere(row, namespace, now))) {
    const note = 'You may not list all pods, so a holder or its rival in another namespace is not found.';
    const all = await reader.optional(listPods(reader, undefined, locks, setup), note);
    if (all) [view.pods, rows] = [all, findRows(locks, { ...view, pods: all, namespace: undefined })];
  }
  rows = rows.filter(
    ({ lock, workload }) => lock.namespace === namespace || workload?.namespace === namespace,
  );
  for (const other of new Set(rows.filter(hasPod).map(({ workload }) => workload.namespace))) {
    if (other !== namespace) view.definitions = view.definitions.concat(await listDefinitions(reader, other));
  }
  return { ...view, rows };
}

/** Listing every pod is slow on a large cluster, so it is done only when it could change a row. */
function mayBeHeldElsewhere({ lock, pod, workload, guessed }: Row, namespace: string, now: number): boolean {
  // A namesake in another namespace may be the holder, or its rival.
  if (pod) return guessed || identifyStamped(lock.holder, pod).uniqueness !== 'random';
  // A lock elsewhere may name a deleted pod of this namespace, or a live pod of the same name in a third one.
  const mayBeOurs = lock.namespace === namespace || workload !== undefined;
  return mayBeOurs && lock.holder !== '' && !lock.protection && !isAbandoned(lock, now);
}
