import type { ShimImage } from '../core/inject/delivery.ts';
import { planInjection } from '../core/inject/plan.ts';
import type { Pod, PodTemplate } from '../core/objects.ts';
import { explain } from '../core/reasons/index.ts';
import type { LimitRanges } from './limit-ranges.ts';
import { type Handler, isAboutPod } from './review.ts';

export type PodDeleteListener = (pod: Pod, username: string) => void;

/** Only on CREATE: init containers cannot be added later, and a patch that tried would fail the update. */
export function mutate(shim: ShimImage, ranges?: LimitRanges): Handler {
  return (request) => {
    if (!isAboutPod(request, 'CREATE')) return { result: 'unchanged' };
    const limitRanges = request.namespace ? ranges?.in(request.namespace) : undefined;
    const { patch, findings } = planInjection(request.object as PodTemplate, { shim, limitRanges });
    return { result: patch.length > 0 ? 'injected' : 'unchanged', patch, warnings: findings.map(explain) };
  };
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
