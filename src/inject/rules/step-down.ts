/** When a template's pods get less, for how long, and which stuck pod may be deleted. Only stored pods are evidence. */
import type { Pod, Stored } from '../../model/kubernetes.ts';
import { hasShimHook, longRunningContainers, ownerOf } from '../../model/pods.ts';
import { hasRun, type ShimPull, stuckOnShim } from './image-pull.ts';
import { type Injection, injectionOf, isBelow, type Lowered, oneLine, stepBelow } from './steps.ts';

/** It is never changed, and of a template's the lowest counts. A later release reads it, so fields are only added. */
export interface StepDownSpec extends Lowered, Pick<Injection, 'owner' | 'template'> {
  workload: { namespace: string; kind: string; name: string };
  /** The pod that showed the harm, and when it was created. */
  podUID: string;
  since: string;
}

export interface StepDown extends Stored {
  spec: StepDownSpec;
}

/** A pod that the webhook has left its note on. */
export interface NotedPod extends Pod {
  injection: Injection;
  shimPull: ShimPull | undefined;
}

/**
 * A refusal that had nothing to do with us may end just as we try less, and a policy may be mended. So the hook is
 * tried again after this time. If it is still refused, that costs one pod a few seconds.
 */
const REFUSAL_MS = 60 * 60_000;
/** A pod with more that is this close in age to a trial shows that the watch was slow, and that nothing was refused. */
const SLOW_WATCH_MS = 30_000;

/** The step down that this pod calls for, if any. `pods` are all of its template, and `now` is the wall clock's. */
export function calledFor(pod: NotedPod, pods: NotedPod[], now: number): Lowered | undefined {
  const { injection, shimPull } = pod;
  if (shimPull?.type === 'stuck' || shimPull?.type === 'failed') {
    const detail = oneLine([shimPull.reason, shimPull.message].filter(Boolean).join(': '));
    return { step: stepBelow(shimPull.delivery), reason: 'image-failing', detail };
  }
  if (!injection.trial) return undefined;
  const lowered: Lowered = {
    step: injection.step,
    reason: 'injection-refused',
    detail: injection.detail ?? '',
  };
  const spec = { ...lowered, podUID: pod.metadata.uid, since: pod.metadata.creationTimestamp ?? '' };
  return isOver(spec, pods, now) ? undefined : lowered;
}

/** Whether the template's pods show that the step down is not needed, or its time has run out. */
export function isOver(
  { step, reason, podUID, since }: Lowered & Pick<StepDownSpec, 'podUID' | 'since'>,
  pods: NotedPod[],
  now: number,
): boolean {
  if (reason === 'image-failing') {
    // Another pod's start shows nothing, since its node may have had the image already.
    return pods.some(({ metadata, shimPull }) => metadata.uid === podUID && shimPull?.type === 'pulled');
  }
  const at = Date.parse(since);
  const wasAdmitted = ({ metadata, injection }: NotedPod): boolean =>
    isBelow(step, injection.step) && Date.parse(metadata.creationTimestamp ?? '') > at - SLOW_WATCH_MS;
  return !(now - at < REFUSAL_MS) || pods.some(wasAdmitted);
}

/** A Job would count the pod as failed, and what another kind of owner would do is not known. */
const REPLACING = [
  'apps/v1 ReplicaSet',
  'apps/v1 StatefulSet',
  'apps/v1 DaemonSet',
  'v1 ReplicationController',
];

/** Whether the pod may be deleted. It needs the whole pod. One that `inject` wrote would only come back the same. */
export function mayReplace(pod: Pod): boolean {
  const owner = ownerOf(pod);
  const isReplaced = REPLACING.includes(`${owner?.apiVersion ?? ''} ${owner?.kind ?? ''}`);
  return isReplaced && injectionOf(pod) !== undefined && stuckOnShim(pod) !== undefined && !hasStarted(pod);
}

/**
 * After a node's restart, a pod that has worked can be stuck too. One that is still Pending may have run its own init
 * containers, or a sidecar that does not mount the shim, but never the app.
 */
function hasStarted({ spec, status = {} }: Pod): boolean {
  const hooked = longRunningContainers(spec).filter(hasShimHook);
  const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  return (
    status.phase !== 'Pending' ||
    statuses.some(
      (each) => hooked.some(({ name }) => name === each.name) && (hasRun(each) || each.restartCount > 0),
    )
  );
}
