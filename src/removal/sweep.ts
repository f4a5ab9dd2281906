/**
 * Takes off the finalizers of pods that are over. While any pod is in flight, it also holds what this job itself needs,
 * so that it can be finished after the install has been deleted. Any number of sweeps may run at once.
 */
import { randomUUID } from 'node:crypto';
import type { Api } from '../cluster/client/api.ts';
import { unless } from '../cluster/client/errors.ts';
import { FENCES, NAMESPACES, pathOf } from '../cluster/client/paths.ts';
import type { Stored } from '../model/kubernetes.ts';
import { FENCE_NAME, REMOVAL_FINALIZER } from '../model/names.ts';
import type { Fence } from '../model/records.ts';
import { isDeleting, isStaying } from '../model/pods.ts';
import type { Flight, Flights } from './flights.ts';
import { cleanNamespace } from './leftovers.ts';
import {
  addFinalizers,
  allOf,
  type Found,
  type Guard,
  letGoTogether,
  type Objects,
  removeFinalizers,
} from './objects.ts';
import { finalizerOf, HOLD_ANNOTATION, isHeld, ourFinalizers, podsOn } from './rules/finalizers.ts';

/** Whether a deletion is waiting for us. */
export function isRemoving(objects: Objects): boolean {
  return allOf(objects).some(({ object }) => isDeleting(object) && isHeld(object));
}

/**
 * Lets go of the pods that are over, and gives the others. Unless told to keep the hold, it also ends that once the Fence
 * is held for no pod.
 */
export async function sweepPods(
  api: Api,
  objects: Objects,
  flights: Flights,
  { keepHold = false } = {},
): Promise<Flight[]> {
  // Only these are surely ours. A tenant can make a Role of our name, with any finalizer.
  const { fence, gate, entries } = objects;
  const uids = [...new Set([gate.policy, gate.binding, entries].flatMap((found) => podsOn(found?.object)))];
  const inFlight = await flights.among(uids, entries?.object);
  const over = uids.filter((uid) => !inFlight.some((flight) => flight.uid === uid)).map(finalizerOf);
  await Promise.all([letGoOfGuard(api, gate, over), letGoOfFence(api, entries, over)]);
  const fenced = keepHold ? [] : await endHold(api, fence);
  return [...inFlight, ...fenced.filter((uid) => !uids.includes(uid)).map((uid) => ({ uid }))];
}

/**
 * Takes the holds off the policy and the binding, or else gives the pods that need them. The Fence first gets a new
 * name for its hold, so that an entry that counts on the old one fails with a conflict. The Fence must be read after
 * the other two, or they could show a hold that began later.
 */
async function endHold(api: Api, guard: Guard): Promise<string[]> {
  const holds = [...new Set([guard.policy, guard.binding].flatMap((found) => ourFinalizers(found?.object)))];
  if (holds.length === 0) return [];
  const path = pathOf(FENCES, { name: FENCE_NAME });
  for (let fence = await api.get<Fence>(path); fence; fence = await api.get<Fence>(path)) {
    if (podsOn(fence).length > 0) return podsOn(fence);
    const { resourceVersion } = fence.metadata;
    const metadata = { resourceVersion, annotations: { [HOLD_ANNOTATION]: randomUUID() } };
    if (await unless([404, 409], api.patch(path, { metadata }))) break;
  }
  await letGoOfGuard(api, guard, holds);
  return [];
}

/** The account's finalizer also holds up its Namespace, which has the Fence's backup. */
export async function holdSupport(api: Api, objects: Objects, inFlight: Flight[]): Promise<void> {
  const { backup, account, removal, elections } = objects;
  const hold = async (found: Found | undefined): Promise<void> => {
    if (found && isStaying(found.object) && !isHeld(found.object))
      await unless([404, 422], addFinalizers(api, found.path, [REMOVAL_FINALIZER]));
  };
  // The deletion of a covered namespace must not wait for pods in another.
  const isSpare = ({ object }: Found): boolean =>
    isDeleting(object) &&
    !isDeleting(account?.object) &&
    object.metadata.namespace !== undefined &&
    !inFlight.some(({ namespace }) => namespace === object.metadata.namespace);
  await Promise.all([
    ...[account, ...removal, ...elections].map(hold),
    hold(backup.policy).then(() => backup.policy && hold(backup.binding)),
    ...elections.filter(isSpare).map((found) => removeFinalizers(api, found, [REMOVAL_FINALIZER])),
  ]);
}

/** Call it only when no pod is in flight. If the install has been deleted, this ends the controller's access. */
export async function letGoOfSupport(api: Api, objects: Objects): Promise<void> {
  const { backup, account, removal, elections } = objects;
  await Promise.all([
    letGoOfGuard(api, backup, [REMOVAL_FINALIZER]),
    ...elections.map((found) => removeFinalizers(api, found, [REMOVAL_FINALIZER])),
  ]);
  await letGoTogether(api, account ? [account, ...removal] : removal);
}

/** Once both policies are on their way out, nobody lifts the Fence's entries or their copies any more. */
export async function emptyUnusedFence(api: Api, objects: Objects, installNamespace: string): Promise<void> {
  const { fence, backup, entries } = objects;
  if (isStaying(fence.policy?.object) || isStaying(backup.policy?.object)) return;
  const pods = Object.keys(entries?.object.pods ?? {}).map((uid) => [uid, null] as const);
  if (entries && pods.length > 0)
    await unless([404], api.patch(entries.path, { pods: Object.fromEntries(pods) }));
  await cleanNamespace(api, await api.get<Stored>(pathOf(NAMESPACES, { name: installNamespace })));
}

async function letGoOfGuard(api: Api, { policy, binding }: Guard, finalizers: string[]): Promise<void> {
  await removeFinalizers(api, binding, finalizers);
  await removeFinalizers(api, policy, finalizers);
}

/** A custom resource takes no strategic merge patch, so the whole list is written over the version that was read. */
async function letGoOfFence(api: Api, found: Found<Fence> | undefined, over: string[]): Promise<void> {
  let fence = found?.object;
  while (found && fence?.metadata.finalizers?.some((each) => over.includes(each))) {
    const { resourceVersion, finalizers } = fence.metadata;
    const metadata = { resourceVersion, finalizers: finalizers.filter((each) => !over.includes(each)) };
    if (await unless([404, 409], api.patch(found.path, { metadata }))) return;
    fence = await api.get<Fence>(found.path);
  }
}
