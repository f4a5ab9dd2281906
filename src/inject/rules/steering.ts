/**
 * Keeps a replacement away from a lost node, which the scheduler thinks healthy for up to 55 s. The stranded pod is
 * still there, so the replacement is told to shun its ReplicaSet's other pods. It must not name the node: most releases
 * of Karpenter start no node for a pod that does, even in a preference, and the pod would stay pending for good.
 */
import type { PodTemplate } from '../../model/kubernetes.ts';
import { add, append, type PatchOperation } from './patch.ts';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const HASH = 'pod-template-hash';

/** Only a preference, so that the pod still starts if the node comes back and no other has room. */
export function steerAway({ metadata, spec: { affinity } }: PodTemplate): PatchOperation[] {
  const { labels = {} } = metadata ?? {};
  const matchLabels = labels[HASH] ? { [HASH]: labels[HASH] } : labels;
  const podAffinityTerm = { labelSelector: { matchLabels }, topologyKey: 'kubernetes.io/hostname' };
  const term = { weight: 100, podAffinityTerm };
  if (!affinity) return [add('/spec/affinity', { podAntiAffinity: { [PREFERRED]: [term] } })];
  if (!affinity.podAntiAffinity) return [add('/spec/affinity/podAntiAffinity', { [PREFERRED]: [term] })];
  // The API server calls again if a later webhook has changed the pod.
  const preferred = affinity.podAntiAffinity[PREFERRED];
  if (preferred?.some((each) => JSON.stringify(each) === JSON.stringify(term))) return [];
  return append(`/spec/affinity/podAntiAffinity/${PREFERRED}`, preferred, [term]);
}
