/** Changes to a Lease's labels and annotations, which serve as a merge patch and as an edit in admission. */
import { DECLINED_ANNOTATION, LEAVING_ANNOTATION, OFFERED_LABEL, UNTIL_ANNOTATION } from '../names.ts';
import type { Lease, StringMap } from '../kubernetes.ts';

/** Null removes a key. */
export interface MetadataEdit {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
}

export const WITHOUT_MARK = { [LEAVING_ANNOTATION]: null, [DECLINED_ANNOTATION]: null };

export const WITHOUT_OFFER = {
  labels: { [OFFERED_LABEL]: null },
  annotations: { [UNTIL_ANNOTATION]: null },
} as const satisfies MetadataEdit;

export function editMetadata(lease: Lease, edit: MetadataEdit): Lease {
  const labels = merged(lease.metadata.labels, edit.labels);
  const annotations = merged(lease.metadata.annotations, edit.annotations);
  return { ...lease, metadata: { ...lease.metadata, labels, annotations } };
}

function merged(map: StringMap = {}, changes: MetadataEdit['labels'] = {}): StringMap {
  const entries = Object.entries({ ...map, ...changes });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}
