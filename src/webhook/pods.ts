import { targetOf } from '../model/enrolment/enrol.ts';
import { needsHook, type Target } from '../model/enrolment/target.ts';
import { type ShimImage, shimVolumeOf } from '../inject/rules/delivery.ts';
import { planInjection } from '../inject/rules/plan.ts';
import { explainStep, injectionOf, loweredIn, noteInjection } from '../inject/rules/steps.ts';
import type { Choice, StepDowns } from '../inject/step-downs.ts';
import { ELECTION_LABEL } from '../model/names.ts';
import type { Pod, PodTemplate } from '../model/kubernetes.ts';
import { explain } from '../model/reasons/index.ts';
import type { LimitRanges } from '../inject/limit-ranges.ts';
import { type AdmissionRequest, type Handler, isAboutPod, type Verdict } from './review.ts';
import { steerAway } from '../inject/rules/steering.ts';

export type PodDeleteListener = (pod: Pod, username: string) => void;

export interface MutateOptions {
  shim: ShimImage;
  limitRanges?: LimitRanges;
  /** The install's targets, resolved for this namespace. */
  targetsFor?: (namespace: string) => Promise<Target[]>;
  /** Without it, every pod gets what `shim` says, and no note. */
  stepDowns?: Pick<StepDowns, 'choose' | 'deliveryFor'>;
  /** Whether this pod's ReplicaSet has a leader that fell silent. */
  followsSilentLeader?: (pod: PodTemplate, namespace: string) => boolean;
}

export function mutate(options: MutateOptions): Handler {
  const inject = injectHook(options);
  return async (request, call) => {
    const verdict = await inject(request, call);
    if (!isAboutPod(request, 'CREATE')) return verdict;
    const pod = request.object as PodTemplate;
    // A policy may refuse the preference too, so a pod that was stepped down to no hook goes without.
    const hasShim = verdict.result === 'injected' || shimVolumeOf(pod.spec) !== undefined;
    if (!hasShim || !options.followsSilentLeader?.(pod, request.namespace ?? '')) return verdict;
    return { ...verdict, patch: [...(verdict.patch ?? []), ...steerAway(pod)] };
  };
}

/** Only on CREATE: init containers cannot be added later, and a patch that tried would fail the update. */
function injectHook({ shim, limitRanges: ranges, targetsFor, stepDowns }: MutateOptions): Handler {
  return async (request) => {
    if (!isAboutPod(request, 'CREATE')) return { result: 'unchanged' };
    const { namespace = '' } = request;
    const pod = request.object as PodTemplate;
    const isLabelled = pod.metadata?.labels?.[ELECTION_LABEL] !== undefined;
    const target =
      isLabelled || !targetsFor ? undefined : hookTarget(pod, namespace, await targetsFor(namespace));
    const limitRanges = namespace ? ranges?.in(namespace) : undefined;
    const plan = (delivery = shim.delivery): Verdict => {
      const { patch, findings } = planInjection(pod, { shim: { ...shim, delivery }, limitRanges, target });
      return { result: patch.length > 0 ? 'injected' : 'unchanged', patch, warnings: findings.map(explain) };
    };
    const whole = plan(stepDowns?.deliveryFor(pod));
    if (!stepDowns || whole.result === 'unchanged') return whole;
    return stepDown(request, whole, plan, stepDowns);
  };
}

/** `whole` is the verdict with all that the install gives, and `plan` gives the one for another delivery. */
async function stepDown(
  { object, namespace = '', dryRun }: AdmissionRequest,
  whole: Verdict,
  plan: Plan,
  stepDowns: Pick<StepDowns, 'choose'>,
): Promise<Verdict> {
  const pod = object as PodTemplate;
  // A pod that has the shim already, from `inject` or an earlier call, would gain nothing by being left alone.
  if (shimVolumeOf(pod.spec)) return whole;
  // The API server calls again if a later webhook has changed the pod. That is no new request.
  if (injectionOf(pod)?.step === 'no-hook') return { result: 'unchanged' };
  const choice = await stepDowns.choose(pod, namespace, dryRun ?? false);
  return verdictFor(pod, choice, choice.injection.reason ? plan : () => whole);
}

type Plan = (delivery: ShimImage['delivery']) => Verdict;

function verdictFor(pod: PodTemplate, { injection, untouched }: Choice, plan: Plan): Verdict {
  const lowered = loweredIn(injection);
  const {
    result,
    patch = [],
    warnings = [],
  }: Verdict = injection.step === 'no-hook'
    ? { result: lowered?.reason ?? 'unchanged' }
    : plan(injection.step);
  return {
    result,
    patch: untouched ? [] : [...patch, noteInjection(pod, injection)],
    warnings: lowered ? [...warnings, explainStep(lowered)] : warnings,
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
