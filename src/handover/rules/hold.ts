/**
 * How long a bid is held. The API server waits out a webhook's whole timeout if nothing answers, even once the lock is
 * free. So a bid goes down a chain of short entries, and each is called only if the one before it has answered that the
 * bid is still held. A dead webhook then costs a successor 1 s, and a replica that freezes costs it one entry.
 */
import { editMetadata } from '../../model/locks/edit.ts';
import { HELD_ANNOTATION } from '../../model/names.ts';
import type { Lease } from '../../model/kubernetes.ts';
import type { Bid } from './sign-off.ts';

/** The entries that follow the first, as in the chart's _lease-webhooks.tpl. */
export const HOLDING_ENTRIES = 3;
const ENTRY_TIMEOUT_MS = 9000;

/** The API server rounds the time that is left up to seconds, and the answer must reach it. */
const ANSWER_MS = 1200;
/** An elector with a timeout of a second or two must get its chance as well. */
const SHORTEST_HOLD_MS = 500;

export interface Hold {
  /** Which entry of the chain is calling, from 0. */
  entry: number;
  /** How long the entries before it have held the bid. They may have reached another replica. */
  spentMs: number;
}

/** The annotation is `<resourceVersion>/<entry>/<spentMs>`. One that came with the write names no current version. */
export function holdOf({ old, lease }: Bid): Hold {
  const text = lease.metadata.annotations?.[HELD_ANNOTATION] ?? '';
  const [, version, entry, spentMs] = /^([^/]+)\/(\d)\/(\d{1,6})$/.exec(text) ?? [];
  return version === old.metadata.resourceVersion
    ? { entry: Number(entry), spentMs: Number(spentMs) }
    : { entry: 0, spentMs: 0 };
}

/** The write as the next entry is to get it. */
export function passOn({ old, lease }: Bid, { entry, spentMs }: Hold): Lease {
  const text = `${old.metadata.resourceVersion}/${entry + 1}/${Math.round(spentMs)}`;
  return editMetadata(lease, { annotations: { [HELD_ANNOTATION]: text } });
}

/** For all entries together. The write lands with the renewTime that it came with, which must not look expired. */
export function bidBudgetMs({ lease }: Bid): number {
  return ((lease.spec?.leaseDurationSeconds ?? 0) * 2000) / 3;
}

/** `timeoutMs` is the entry's timeout, or what is left of the bidder's own if that is less. */
export function callBudgetMs({ entry }: Hold, timeoutMs: number): number {
  return Math.max(timeoutMs - ANSWER_MS, entry === 1 ? SHORTEST_HOLD_MS : 0);
}

/** How much longer the later entries can hold a bid. A timeout below the entry's own is the bidder's, and the last. */
export function laterCallsMs({ entry }: Hold, timeoutMs: number): number {
  return timeoutMs < ENTRY_TIMEOUT_MS ? 0 : (HOLDING_ENTRIES - entry) * (ENTRY_TIMEOUT_MS - ANSWER_MS);
}
