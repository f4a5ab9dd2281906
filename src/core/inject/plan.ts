/** The one injection decision. The webhook and `lease-handoff inject` are thin callers of it. */
import { readSettings } from '../enrolment/settings.ts';
import type { Container, PodSpec, PodTemplate } from '../objects.ts';
import { hasShimHook, isInjected, isMirror, longRunningContainers } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { deliverShim, missingPullSecrets, type ShimImage } from './delivery.ts';
import { graceSeconds, hookContainer } from './hook.ts';
import { obstacles } from './obstacles.ts';
import { actsOutsideApi } from './outside-api.ts';
import type { PatchOperation } from './patch.ts';
import { findContainer, otherHooks, placeHook } from './placement.ts';

/** Far above any real pod. It bounds the patch, and the time that one pod can take from the controller. */
const MAX_CONTAINERS = 100;

export interface InjectionOptions {
  shim: ShimImage;
  /** The pod comes from a manifest, so the API server has not yet mounted its token. */
  offline?: boolean;
}

export interface InjectionPlan {
  /** Paths start at the pod, or at the pod template. */
  patch: PatchOperation[];
  /** All that the pod's author should be told. A pod that asks for no hook, in a valid way, has none. */
  findings: Finding[];
}

export interface Assessment {
  /** The containers that have or would get the hook. None, if a finding rules it out. */
  hooked: Container[];
  findings: Finding[];
}

export function planInjection(pod: PodTemplate, { shim, offline = false }: InjectionOptions): InjectionPlan {
  const { spec } = pod;
  const { hooked, findings } = assessLabelled(pod, offline);
  if (hooked.length === 0) return { patch: [], findings };

  if (offline && !spec.imagePullSecrets?.length && missingPullSecrets(spec, shim).length > 0) {
    findings.push({ reason: 'pull-secrets-displaced' });
  }
  // The hooks come first, since the init container may shift a native sidecar's index.
  const hooks = hooked.flatMap((c) => hookContainer(c, pathOf(spec, c), graceSeconds(spec)));
  return { patch: [...hooks, ...deliverShim(spec, hooked, shim)], findings };
}

/** A stored pod that should have the hook and does not: it was admitted while the webhook was away. */
export function missedInjection(pod: PodTemplate): boolean {
  return !isInjected(pod.spec) && assessLabelled(pod, false).hooked.length > 0;
}

/** What `pre-stop` does or would do for a pod, whatever its label. `container` is the annotation's value. */
export function assessPreStop(spec: PodSpec, container: string | undefined, offline = false): Assessment {
  if (longRunningContainers(spec).length > MAX_CONTAINERS) {
    return { hooked: [], findings: [{ reason: 'too-many-containers', detail: `over ${MAX_CONTAINERS}` }] };
  }
  const outside = actsOutsideApi(spec);
  const warnings = outside ? [outside] : [];

  // On reinvocation, or after `inject`, the choice stands: a sidecar that came since can only earn a warning.
  const already = longRunningContainers(spec).filter(hasShimHook);
  if (already.length > 0) {
    return { hooked: already, findings: [...otherHooks(spec, already, offline), ...warnings] };
  }

  const placed = placeHook(spec, container, offline);
  if ('reason' in placed) return { hooked: [], findings: [...obstacles(spec, []), placed, ...warnings] };
  const blocking = obstacles(spec, placed);
  if (blocking.length > 0) return { hooked: [], findings: [...blocking, ...warnings] };
  return { hooked: placed, findings: [...otherHooks(spec, placed, offline), ...warnings] };
}

function assessLabelled(pod: PodTemplate, offline: boolean): Assessment {
  const settings = readSettings(pod.metadata);
  if ('reason' in settings) {
    const optedOut = settings.reason === 'not-labelled' || settings.reason === 'disabled';
    return { hooked: [], findings: optedOut ? [] : [settings] };
  }
  // The kubelet runs the file on its disk, whatever admission does to the mirror.
  if (isMirror(pod)) return { hooked: [], findings: [{ reason: 'static-pod' }] };
  if (settings.mode === 'pre-stop') return assessPreStop(pod.spec, settings.container, offline);

  const named = settings.container === undefined ? undefined : findContainer(pod.spec, settings.container);
  return { hooked: [], findings: named && 'reason' in named ? [named] : [] };
}

function pathOf(spec: PodSpec, container: Container): string {
  const sidecar = spec.initContainers?.indexOf(container) ?? -1;
  return sidecar >= 0
    ? `/spec/initContainers/${sidecar}`
    : `/spec/containers/${spec.containers.indexOf(container)}`;
}
