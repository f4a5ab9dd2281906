import type { Stored } from '../../model/kubernetes.ts';
import { GROUP, REMOVAL_FINALIZER } from '../../model/names.ts';

const PREFIX = `${GROUP}/`;
/** On the Fence. It changes whenever a hold ends, and never back. */
export const HOLD_ANNOTATION = `${PREFIX}hold`;

/** On the Fence and on the gate each pod has its own, so that replicas need not agree on when the last pod has ended. */
export function finalizerOf(uid: string): string {
  return PREFIX + uid;
}

/**
 * The hold: the one finalizer that all fenced pods share on the fence's policy and binding. Each write of a policy makes
 * the API server compile its expressions twice, which is too slow to do for every pod.
 */
export function holdOf({ metadata }: Stored): string {
  return `${PREFIX}hold-${metadata.annotations?.[HOLD_ANNOTATION] ?? metadata.uid}`;
}

export function ourFinalizers(object: Stored | undefined): string[] {
  return object?.metadata.finalizers?.filter((finalizer) => finalizer.startsWith(PREFIX)) ?? [];
}

/** The UIDs of the pods for which the Fence, or a part of the gate, is held. */
export function podsOn(object: Stored | undefined): string[] {
  return ourFinalizers(object)
    .filter((finalizer) => finalizer !== REMOVAL_FINALIZER)
    .map((finalizer) => finalizer.slice(PREFIX.length));
}

export function isHeld(object: Stored | undefined): boolean {
  return ourFinalizers(object).length > 0;
}
