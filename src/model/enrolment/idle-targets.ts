/** Targets that do less than their author meant. `check` and `status` print these. */
import type { PodTemplate } from '../kubernetes.ts';
import type { Finding } from '../reasons/index.ts';
import { targetOf } from './enrol.ts';
import { formatSelector } from './selector.ts';
import { coversNamespace, nameOfTarget, needsHook, selectsPod, type Target } from './target.ts';

export interface Surroundings {
  /** The namespaces that exist and that the install covers. Undefined if they cannot be listed. */
  namespaces: string[] | undefined;
  /** At least all pods that a target's selector matches in those namespaces. */
  pods: PodTemplate[];
  /** The value `preStop.enabled`. */
  preStop: boolean;
}

/** `targets` come from `resolveTargets`. Each finding's detail begins with the target's name. */
export function idleTargets(targets: Target[], around: Surroundings): (Finding & { index: number })[] {
  return targets.flatMap((target, index) => {
    const found = whyIdle(target, targets, around);
    if (!found) return [];
    const detail = [nameOfTarget(target, index), found.detail].filter(Boolean).join(': ');
    return [{ index, reason: found.reason, detail }];
  });
}

function whyIdle(target: Target, targets: Target[], around: Surroundings): Finding | undefined {
  const { namespace, namespaceSelector } = target;
  if (namespaceSelector && !target.resolved?.selected) return undefined;
  const where = namespace ?? `namespaces with ${formatSelector(namespaceSelector ?? {})}`;
  if (around.namespaces?.every((name) => !coversNamespace(target, name))) {
    return { reason: 'target-no-namespace', detail: where };
  }
  const selected = around.pods.filter((pod) => selectsPod(target, pod));
  if (selected.length === 0) {
    const labels = formatSelector(target.selector) || 'any labels';
    return { reason: 'target-no-pod', detail: `${target.static ? 'static, ' : ''}${labels} in ${where}` };
  }
  if (selected.every((pod) => targetOf(pod, targets) !== target)) return { reason: 'target-overruled' };
  return needsHook(target) && !around.preStop ? { reason: 'target-needs-webhook' } : undefined;
}
