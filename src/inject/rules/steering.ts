import type { PodSpec } from '../../model/kubernetes.ts';
import { add, append, type PatchOperation } from './patch.ts';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

/** Only a preference, so that the pod still starts if these nodes come back and no other has room. */
export function steerAway({ affinity }: PodSpec, nodes: string[]): PatchOperation[] {
  if (nodes.length === 0) return [];
  // A field selector takes one value.
  const matchFields = nodes.map((node) => ({ key: 'metadata.name', operator: 'NotIn', values: [node] }));
  const terms = [{ weight: 100, preference: { matchFields } }];
  const { nodeAffinity } = affinity ?? {};
  if (!affinity) return [add('/spec/affinity', { nodeAffinity: { [PREFERRED]: terms } })];
  if (!nodeAffinity) return [add('/spec/affinity/nodeAffinity', { [PREFERRED]: terms })];
  // The API server calls again if a later webhook has changed the pod.
  const preferred = nodeAffinity[PREFERRED];
  if (JSON.stringify(preferred ?? []).includes(JSON.stringify(matchFields))) return [];
  return append(`/spec/affinity/nodeAffinity/${PREFERRED}`, preferred, terms);
}
