/**
 * Decides whether a pod gets the hook, and builds the patch. The webhook and `lease-handoff inject` both call this.
 *
 * It guarantees that a pod which asks for no hook is unchanged, that a second pass adds nothing twice, and that the
 * app's own preStop still runs. If the spec shows that the hook would harm the pod, it adds none and says why.
 * It does not guarantee that the shim's image can be pulled, that a later webhook leaves the hook alone, or that
 * pre-stop is safe for the app: it sees only the spec. It never decides that a lock may be freed.
 */
import { saidToActOutside } from '../../model/enrolment/enrol.ts';
import { readSettings, type Settings } from '../../model/enrolment/settings.ts';
import type { Target } from '../../model/enrolment/target.ts';
import { defaultWait } from '../../model/enrolment/wait.ts';
import type { Container, LimitRangeItem, PodSpec, PodTemplate } from '../../model/kubernetes.ts';
import {
  hasShimHook,
  isFollower,
  isInjected,
  isMirror,
  leadOf,
  longRunningContainers,
} from '../../model/pods.ts';
import { type Finding, found, type Result } from '../../model/reasons/index.ts';
import { deliverShim, getsShim, missingPullSecrets, type ShimImage } from './delivery.ts';
import { whyFutile } from './warnings.ts';
import { outsideSigns } from '../../model/outside-api.ts';
import { hookPod } from './hook-pod.ts';
import { findContainer, obstacles, otherHooks, placeHook, placeLead } from './placement.ts';
import type { PatchOperation } from './patch.ts';
import { injectionOf } from './steps.ts';
import { arrangeWait, readWait, type Waiting } from './wait.ts';

/** Far above any real pod. It bounds the patch, and the time that one pod can take from the controller. */
const MAX_CONTAINERS = 100;

export interface InjectionOptions {
  shim: ShimImage;
  /** The pod comes from a manifest, so the API server has not yet mounted its token. */
  offline?: boolean;
  /** The entries of all LimitRanges in the pod's namespace, if they are known. */
  limitRanges?: LimitRangeItem[];
  /** The target that enrols the pod. It stands in for the pod's own label and annotations. */
  target?: Target;
}

export interface InjectionPlan {
  /** Paths start at the pod, or at the pod template. */
  patch: PatchOperation[];
  /** All that the pod's author should be told. A pod that asks for no hook, in a valid way, has none. */
  findings: Finding[];
}

export interface Assessment {
  /** The containers that have or would get the hook, followers aside. None, if a finding rules it out. */
  hooked: Container[];
  waiting?: Waiting;
  findings: Finding[];
}

export function planInjection(pod: PodTemplate, options: InjectionOptions): InjectionPlan {
  const { shim, offline = false, limitRanges, target } = options;
  const { spec } = pod;
  const { hooked, waiting, findings } = assessEnrolled(pod, offline, target);
  if (hooked.length === 0) return { patch: [], findings };

  if (offline && !spec.imagePullSecrets?.length && missingPullSecrets(spec, shim).length > 0) {
    findings.push({ reason: 'pull-secrets-displaced' });
  }
  // The hooks come first, since the init container may shift a native sidecar's index.
  const delivery = deliverShim(spec, [...hooked, ...(waiting?.followers ?? [])], shim, limitRanges);
  return { patch: [...hookPod(spec, hooked, waiting), ...delivery], findings };
}

/**
 * A stored pod that should have the hook and does not: the webhook was away, or its image volume was dropped.
 * Only its label counts, since a pod may well be older than its target.
 */
export function missedInjection(pod: PodTemplate): boolean {
  if (injectionOf(pod)?.step === 'no-hook') return false;
  const isWhole = isInjected(pod.spec) && getsShim(pod.spec);
  return !isWhole && assessEnrolled(pod, false).hooked.length > 0;
}

/** What `pre-stop` does or would do for a pod, whatever its label. `container` is the annotation's value. */
export function assessPreStop(spec: PodSpec, container: string | undefined, offline = false): Assessment {
  const { hooked, findings } = assessHook(spec, () => placeHook(spec, container, offline));
  const others = hooked.length > 0 ? otherHooks(spec, hooked, offline) : [];
  return { hooked, findings: [...findings, ...others] };
}

/** What a wait of so many seconds does or would do for a pod, whatever its label and annotation. */
export function assessWait(
  spec: PodSpec,
  { mode, container }: Pick<Settings, 'mode' | 'container'>,
  seconds: number,
  offline = false,
): Assessment {
  const { hooked, findings } =
    mode === 'pre-stop'
      ? assessPreStop(spec, container, offline)
      : assessHook(spec, () => placeLead(spec, container, offline));
  const waiting = arrangeWait(spec, hooked, seconds);
  if (waiting.type === 'found') return { hooked: [waiting.value.lead], waiting: waiting.value, findings };
  return {
    hooked: mode === 'pre-stop' ? hooked : handingOver(spec),
    findings: [...findings, waiting.finding],
  };
}

function assessHook(spec: PodSpec, place: () => Result<Container[]>): Assessment {
  if (longRunningContainers(spec).length > MAX_CONTAINERS) {
    return { hooked: [], findings: [{ reason: 'too-many-containers', detail: `over ${MAX_CONTAINERS}` }] };
  }
  // A pod that has the hook keeps it where it is. A sidecar that was added since can only cause a warning.
  const already = handingOver(spec);
  if (already.length > 0) return { hooked: already, findings: [] };

  const placed = place();
  if (placed.type === 'refused') return { hooked: [], findings: [...obstacles(spec, []), placed.finding] };
  const blocking = obstacles(spec, placed.value);
  return { hooked: blocking.length > 0 ? [] : placed.value, findings: blocking };
}

function handingOver(spec: PodSpec): Container[] {
  return longRunningContainers(spec).filter((c) => hasShimHook(c) && !isFollower(c));
}

function assessEnrolled(pod: PodTemplate, offline: boolean, target?: Target): Assessment {
  const read = target ? found(target.settings) : readSettings(pod.metadata);
  if (read.type === 'refused') {
    const optedOut = ['not-labelled', 'disabled'].includes(read.finding.reason);
    return { hooked: [], findings: optedOut ? [] : [read.finding] };
  }
  const settings = read.value;
  // The kubelet runs the file on its disk, whatever admission does to the mirror.
  if (isMirror(pod)) return { hooked: [], findings: [{ reason: 'static-pod' }] };

  const wait = settings.mode === 'observe' ? undefined : askedWait(pod, settings, target);
  const assessment =
    wait?.type === 'found'
      ? assessWait(pod.spec, settings, wait.value, offline)
      : assessWithoutWait(pod.spec, settings, offline);
  const findings = [
    ...(wait?.type === 'refused' ? [wait.finding] : []),
    ...assessment.findings,
    ...cautions(pod, settings, assessment, offline),
  ];
  return { ...assessment, findings };
}

function askedWait(
  { metadata }: PodTemplate,
  { mode }: Settings,
  target?: Target,
): Result<number> | undefined {
  const annotated = target ? undefined : readWait(metadata);
  const seconds = target ? target.wait : defaultWait(mode);
  return annotated ?? (seconds === undefined ? undefined : found(seconds));
}

/** Warnings for the pod's author. They are not in `assessPreStop`, since `status` knows the real locks and adds its own. */
function cautions(pod: PodTemplate, settings: Settings, { hooked }: Assessment, offline: boolean): Finding[] {
  // These checks take time in proportion to containers times volumes, so a huge pod skips them.
  if (longRunningContainers(pod.spec).length > MAX_CONTAINERS) return [];
  const signsDecide = settings.mode === 'pre-stop' && saidToActOutside(pod, settings) === undefined;
  return [
    ...(hooked.length > 0 ? whyFutile(pod.spec, settings, offline) : []),
    ...(signsDecide ? outsideSigns(pod) : []),
  ];
}

function assessWithoutWait(spec: PodSpec, { mode, container }: Settings, offline: boolean): Assessment {
  if (mode === 'pre-stop') return assessPreStop(spec, container, offline);
  const named = container === undefined ? undefined : findContainer(spec, container);
  // A manifest that was injected with a wait must lose that wait with its annotation.
  const lead = leadOf(spec);
  return { hooked: lead ? [lead] : [], findings: named?.type === 'refused' ? [named.finding] : [] };
}
