/**
 * The stamp: the annotation in which the Lease webhook records who last acquired or renewed a Lease, as the API
 * server authenticated it. Its text is `<writer>/<acquireTime>/<holder>`, which the chart's CEL also builds.
 *
 * While the webhook is down, whoever may write a Lease can forge its stamp. So a stamp never replaces the access
 * review, the check that the pod is being deleted, or the evidence of its exit.
 */
import { OFFERED_LABEL, STAMP_ANNOTATION, WATCHED_LABEL } from '../names.ts';
import type { Lease } from '../kubernetes.ts';

/** The writer with a Secret's token, a client certificate or an impersonated name. The fence cannot stop it. */
export const NOT_A_POD = 'not-a-pod';

export type Stamp =
  | { type: 'pod'; writer: string }
  | { type: 'not-a-pod'; writer: typeof NOT_A_POD }
  /** Somebody other than `writer` also wrote the Lease as its holder, last at `since`. */
  | { type: 'shared'; writer: string; since: number };

export function soleWriter(writer: string): Stamp {
  return writer === NOT_A_POD ? { type: 'not-a-pod', writer } : { type: 'pod', writer };
}

export function formatStamp(stamp: Stamp, { spec }: Lease): string {
  const who = stamp.type === 'shared' ? `shared:${stamp.writer}:${stamp.since}` : stamp.writer;
  return `${who}/${spec?.acquireTime ?? ''}/${spec?.holderIdentity ?? ''}`;
}

/**
 * The stamp and its holder string, if it is current. An acquisition that the webhook missed leaves a stamp of an
 * earlier term, and without the label the webhook sees no write at all. Both count as no stamp.
 */
export function currentStamp(lease: Lease): { stamp: Stamp; holder: string } | undefined {
  const { metadata, spec } = lease;
  const text = isWatched(lease) ? metadata.annotations?.[STAMP_ANNOTATION] : undefined;
  const [, who, acquireTime, holder] = /^([^/]{1,100})\/([^/]+)\/(.+)$/s.exec(text ?? '') ?? [];
  if (!who || !holder || acquireTime !== spec?.acquireTime) return undefined;
  if (holder !== spec?.holderIdentity && who !== offeredBy(lease)) return undefined;
  const [, writer, since] = /^shared:(.+):(\d+)$/.exec(who) ?? [];
  return { holder, stamp: writer ? { type: 'shared', writer, since: Number(since) } : soleWriter(who) };
}

export function isWatched({ metadata }: Lease): boolean {
  return metadata.labels?.[WATCHED_LABEL] !== undefined;
}

/** The UID of the pod that offers the Lease. A release sets the duration to 1 s, so its leftover label is no offer. */
export function offeredBy({ metadata, spec }: Lease): string | undefined {
  const looksFree = !spec?.holderIdentity && (spec?.leaseDurationSeconds ?? 0) > 1;
  return (looksFree && metadata.labels?.[OFFERED_LABEL]) || undefined;
}
