/** The merge patches that take our labels and annotations off other people's objects. Undefined if there are none. */
import type { Lease, Stored, StringMap } from '../../model/kubernetes.ts';
import { readLease } from '../../model/locks/read.ts';
import {
  BACKUP_PODS_ANNOTATION,
  BACKUP_PREFIX,
  IDLE_LABEL,
  DECLINED_ANNOTATION,
  HELD_ANNOTATION,
  LEAVING_ANNOTATION,
  OFFERED_LABEL,
  SIGNED_OFF_ANNOTATION,
  STAMP_ANNOTATION,
  UNTIL_ANNOTATION,
  WATCHED_LABEL,
} from '../../model/names.ts';

const ON_LEASES = [
  WATCHED_LABEL,
  OFFERED_LABEL,
  STAMP_ANNOTATION,
  LEAVING_ANNOTATION,
  DECLINED_ANNOTATION,
  UNTIL_ANNOTATION,
  SIGNED_OFF_ANNOTATION,
  HELD_ANNOTATION,
];

/** An offered Lease gets its holder back in the same write. Only removing the label would be a release. */
export function cleanLeasePatch(lease: Lease): object | undefined {
  const isOurs = (key: string): boolean => ON_LEASES.includes(key);
  const { resourceVersion } = lease.metadata;
  const labels = without(lease.metadata.labels, isOurs);
  const annotations = without(lease.metadata.annotations, isOurs);
  if (!labels && !annotations) return undefined;
  const { offer, holder } = readLease(lease);
  const spec = offer === 'open' && holder ? { holderIdentity: holder } : undefined;
  return { metadata: { resourceVersion, labels, annotations }, spec };
}

export function cleanNamespacePatch({ metadata }: Stored): object | undefined {
  const isOurs = (key: string): boolean => key.startsWith(BACKUP_PREFIX) || key === BACKUP_PODS_ANNOTATION;
  const annotations = without(metadata.annotations, isOurs);
  const labels = without(metadata.labels, (key) => key === IDLE_LABEL);
  return (annotations ?? labels) && { metadata: { annotations, ...(labels && { labels }) } };
}

function without(map: StringMap = {}, isOurs: (key: string) => boolean): Record<string, null> | undefined {
  const keys = Object.keys(map).filter(isOurs);
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, null])) : undefined;
}
