import { ACTS_OUTSIDE_API_ANNOTATION, ELECTION_LABEL } from '../names.ts';
import type { PodTemplate } from '../kubernetes.ts';
import { isMirror } from '../pods.ts';
import { found, refused, type Result } from '../reasons/index.ts';
import { unknownKey } from './keys.ts';
import { readSettings, type Settings } from './settings.ts';
import { selectsPod, type Target } from './target.ts';

export type { Target };

/** The settings that apply to a pod, or why it is not enrolled. */
export function enrol(pod: PodTemplate, targets: Target[]): Result<Settings> {
  if (isDecidedByLabel(pod)) return readSettings(pod.metadata);
  const target = targetOf(pod, targets);
  return target ? found(target.settings) : refused(isMirror(pod) ? 'static-pod' : 'not-labelled');
}

/** Undefined for a pod that is not enrolled. */
export function settingsFor(pod: PodTemplate, targets: Target[]): Settings | undefined {
  const result = enrol(pod, targets);
  return result.type === 'found' ? result.value : undefined;
}

/** The target that enrols a pod. Its own label wins, so `disabled` opts out. Among targets the first wins. */
export function targetOf(pod: PodTemplate, targets: Target[]): Target | undefined {
  if (isDecidedByLabel(pod)) return undefined;
  // If the first match depends on namespace labels that are not known, no later target applies: it might say `observe`.
  const first = targets.find((target) => selectsPod(target, pod) !== false);
  return first && selectsPod(first, pod) ? first : undefined;
}

/**
 * The owner's word on whether the pod acts where the fence cannot stop it. This one annotation counts under a target
 * too. Where the two disagree, or the annotation is mistyped, the pod is taken to act there.
 */
export function saidToActOutside(pod: PodTemplate, settings: Settings | undefined): boolean | undefined {
  const annotation = pod.metadata?.annotations?.[ACTS_OUTSIDE_API_ANNOTATION];
  if (annotation === undefined) return settings?.actsOutsideApi;
  return annotation !== 'false' || settings?.actsOutsideApi === true;
}

/** Whether the pod's own label decides, whatever the targets are. */
export function isDecidedByLabel(pod: PodTemplate): boolean {
  // It may be a mistyped attempt to opt out.
  if (unknownKey(pod.metadata)) return true;
  const label = pod.metadata?.labels?.[ELECTION_LABEL];
  // Anyone who may create pods can forge a mirror pod, and it has no account whose rights could be checked.
  return label === 'disabled' || (label !== undefined && !isMirror(pod));
}
