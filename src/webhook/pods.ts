import { targetOf } from '../enrolment/rules/enrol.ts';
import { needsHook, type Target } from '../enrolment/rules/target.ts';
import { type ShimImage, shimVolumeOf } from '../inject/rules/delivery.ts';
import { planInjection } from '../inject/rules/plan.ts';
import { ELECTION_LABEL } from '../objects/names.ts';
import type { Pod, PodTemplate } from '../objects/kubernetes.ts';
import { explain } from '../objects/reasons/index.ts';
import type { LimitRanges } from '../inject/limit-ranges.ts';
import { type Handler, isAboutPod } from './review.ts';

export type PodDeleteListener = (pod: Pod, username: string) => void;

export interface MutateOptions {
  shim: ShimImage;
  limitRanges?: LimitRanges;
  /** The install's targets, resolved for this namespace. */
  targetsFor?: (namespace: string) => Promise<Target[]>;
  /** Why a pod of this namespace would not start with this image now, if it would not. */
  imageFailure?: (image: string, namespace: string) => string | undefined;
}

/** Only on CREATE: init containers cannot be added later, and a patch that tried would fail the update. */
export function mutate({ shim, limitRanges: ranges, targetsFor, imageFailure }: MutateOptions): Handler {
  return async (request) => {
    if (!isAboutPod(request, 'CREATE')) return { result: 'unchanged' };
    const { namespace = '' } = request;
    const pod = request.object as PodTemplate;
    const isLabelled = pod.metadata?.labels?.[ELECTION_LABEL] !== undefined;
    const target =
      isLabelled || !targetsFor ? undefined : hookTarget(pod, namespace, await targetsFor(namespace));
    const limitRanges = namespace ? ranges?.in(namespace) : undefined;
    const { patch, findings } = planInjection(pod, { shim, limitRanges, target });
    // A pod that has the shim already, from `inject` or an earlier call, would gain nothing by being left alone.
    const gainsImage = patch.length > 0 && !shimVolumeOf(pod.spec);
    const detail = gainsImage ? imageFailure?.(shim.image, namespace) : undefined;
    if (detail !== undefined) {
      return { result: 'image-failing', warnings: [explain({ reason: 'image-failing', detail })] };
    }
    return { result: patch.length > 0 ? 'injected' : 'unchanged', patch, warnings: findings.map(explain) };
  };
}

/** Only the first matching target counts, even if the API server called because of a later target's webhook entry. */
function hookTarget(pod: PodTemplate, namespace: string, targets: Target[]): Target | undefined {
  const target = targetOf({ ...pod, metadata: { ...pod.metadata, namespace } }, targets);
  return target && needsHook(target) ? target : undefined;
}

/** Tells who deletes a pod, which no watch shows. For a static pod that is the only sign of its end. */
export function observeDelete(listener: PodDeleteListener): Handler {
  return (request) => {
    if (!isAboutPod(request, 'DELETE') || request.dryRun || !request.oldObject) {
      return { result: 'unchanged' };
    }
    listener(request.oldObject as Pod, request.userInfo?.username ?? '');
    return { result: 'observed' };
  };
}
