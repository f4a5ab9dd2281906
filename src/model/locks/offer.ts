/** The writes to an offered Lease. */
import { editMetadata, WITHOUT_MARK, WITHOUT_OFFER } from './edit.ts';
import type { Lock } from './lock.ts';
import {
  GATE_PROBE_ANNOTATION,
  OFFERED_LABEL,
  SIGNED_OFF_ANNOTATION,
  STAMP_ANNOTATION,
  UNTIL_ANNOTATION,
  WATCHED_LABEL,
} from '../names.ts';
import type { Lease } from '../kubernetes.ts';
import { formatMicroTime, parseTime } from '../time.ts';
import { GATE_MARGIN_MS } from '../timings.ts';

/** Blanks the holder. It leaves the times and the duration alone, so the lock expires when it always would have. */
export function offerPatch({ resourceVersion, stamp, renewedAt = 0, durationSeconds = 0 }: Lock): object {
  const until = formatMicroTime(renewedAt + durationSeconds * 1000 + GATE_MARGIN_MS);
  const annotations = { ...WITHOUT_MARK, [UNTIL_ANNOTATION]: until, [SIGNED_OFF_ANNOTATION]: null };
  return {
    metadata: { resourceVersion, labels: { [OFFERED_LABEL]: stamp?.writer }, annotations },
    spec: { holderIdentity: '' },
  };
}

/** For a dry run. The label brings it before the gate, which refuses any write with the annotation. */
export function gateProbePatch(podUid: string): object {
  return {
    metadata: { labels: { [OFFERED_LABEL]: podUid }, annotations: { [GATE_PROBE_ANNOTATION]: 'true' } },
  };
}

/**
 * The old leader sees a free lock and takes it back. Its write is stored as a renewal of the offer, so that it
 * sees a success and works on, while a successor still sees a free lock.
 *
 * Its first renewal is of the version before the offer, and is rebased. After a 409 it would read the blank holder, at
 * which client-go with `Recovery` gives up. A write that a later renewal has overtaken is left to its 409.
 */
export function keepOffered(old: Lease, retake: Lease): Lease {
  const { labels = {}, annotations = {} } = old.metadata;
  const renewedAt = parseTime(retake.spec?.renewTime) ?? 0;
  const durationMs = (retake.spec?.leaseDurationSeconds ?? 0) * 1000;
  const until = formatMicroTime(renewedAt + durationMs + GATE_MARGIN_MS);
  const oldUntil = annotations[UNTIL_ANNOTATION] ?? '';
  const offered = editMetadata(needsRebase(retake, old) ? rebased(retake, old) : retake, {
    labels: {
      [WATCHED_LABEL]: labels[WATCHED_LABEL] ?? null,
      [OFFERED_LABEL]: labels[OFFERED_LABEL] ?? null,
    },
    annotations: {
      [STAMP_ANNOTATION]: annotations[STAMP_ANNOTATION] ?? null,
      [UNTIL_ANNOTATION]: until > oldUntil ? until : oldUntil,
    },
  });
  return { ...offered, spec: { ...old.spec, renewTime: retake.spec?.renewTime } };
}

function needsRebase(retake: Lease, old: Lease): boolean {
  const isLatest = (parseTime(retake.spec?.renewTime) ?? 0) > (parseTime(old.spec?.renewTime) ?? Infinity);
  return isLatest && retake.metadata.resourceVersion !== old.metadata.resourceVersion;
}

/** The write with the metadata of `old`, and so with its resourceVersion. */
export function rebased(lease: Lease, old: Lease): Lease {
  return { ...lease, metadata: { ...old.metadata, managedFields: lease.metadata.managedFields } };
}

/** Keeps the gate shut for `ms` after the last renewal. Undefined if it is shut for that long already. */
export function prolongPatch(
  { resourceVersion, renewedAt = 0, until = 0 }: Lock,
  ms: number,
): object | undefined {
  const later = Math.floor(renewedAt + ms + GATE_MARGIN_MS);
  const annotations = { [UNTIL_ANNOTATION]: formatMicroTime(later) };
  return later > until ? { metadata: { resourceVersion, annotations } } : undefined;
}

/** For a dry run. The webhook takes out a stamp that a writer has chosen, so one that comes back shows that it is away. */
export const PROBE_STAMP = 'probe';
export const PROBE_PATCH = { metadata: { annotations: { [STAMP_ANNOTATION]: PROBE_STAMP } } };

/** Gives an offered lock back to its holder. Only removing the label would be a release with no fence. */
export function withdrawPatch({ resourceVersion, holder }: Lock): object {
  return { metadata: { resourceVersion, ...WITHOUT_OFFER }, spec: { holderIdentity: holder } };
}

/** For a Lease that has the label of an offer that has ended. */
export function tidyPatch({ resourceVersion }: Lock): object {
  return { metadata: { resourceVersion, ...WITHOUT_OFFER } };
}

export function isSameOffer(lease: Lock, old: Lock): boolean {
  return (
    lease.uid === old.uid &&
    lease.offer === 'open' &&
    old.offer === 'open' &&
    lease.stamp?.writer === old.stamp?.writer
  );
}
