import type { Stored } from '../../model/kubernetes.ts';
import { GROUP, REMOVAL_FINALIZER } from '../../model/names.ts';

const PREFIX = `${GROUP}/`;

/** Each pod has its own, so that replicas need not agree on when the last pod has ended. */
export function finalizerOf(uid: string): string {
  return PREFIX + uid;
}

export function ourFinalizers(object: Stored | undefined): string[] {
  return object?.metadata.finalizers?.filter((finalizer) => finalizer.startsWith(PREFIX)) ?? [];
}

/** The UIDs of the pods for which the object is held. */
export function podsOn(object: Stored | undefined): string[] {
  return ourFinalizers(object)
    .filter((finalizer) => finalizer !== REMOVAL_FINALIZER)
    .map((finalizer) => finalizer.slice(PREFIX.length));
}

export function isHeld(object: Stored | undefined): boolean {
  return ourFinalizers(object).length > 0;
}
