import type { Pod } from '../../model/kubernetes.ts';
import { pullOfShim, type ShimPull } from './image-pull.ts';
import { missedInjection } from './plan.ts';
import { type Injection, injectionOf } from './steps.ts';

/** What became of a pod's injection. The cache keeps this beside each pod, since it takes the whole pod to tell. */
export interface InjectionOutcome {
  missedInjection?: boolean;
  shimPull?: ShimPull;
  injection?: Injection;
}

export function injectionOutcomeOf(pod: Pod): InjectionOutcome {
  return { missedInjection: missedInjection(pod), shimPull: pullOfShim(pod), injection: injectionOf(pod) };
}

/** For a pod from the cache. */
export function cachedOutcome(pod: (Pod & InjectionOutcome) | undefined): InjectionOutcome {
  return pod ?? {};
}
