/** Which containers get the hook, and what rules it out because it would be useless or would harm the pod. */
import type { Container, PodSpec } from '../../model/kubernetes.ts';
import { SHIM_FOLDER, SHIM_NAME } from '../../model/names.ts';
import { hasShimHook, isFollower, isInjected, longRunningContainers, splitHook } from '../../model/pods.ts';
import { type Finding, found, refused, type Result } from '../../model/reasons/index.ts';
import { graceSeconds, SHIM_ENV, whyNotWrappable } from './hook.ts';
import { hasRoomForShim } from './init-container.ts';
import { hasToken } from '../../model/token.ts';

/**
 * The containers that get the hook, or why none does. All hooks of a pod start together, so without the
 * user's word the fence must not rise under another container's hook, which may need the API.
 *
 * | `container` | With a token | Own preStop among them | Hooked              |
 * |-------------|--------------|------------------------|---------------------|
 * | set         | that one     | any                    | that one            |
 * | not set     | one          | any                    | that one            |
 * | not set     | several      | none                   | every regular one   |
 * | not set     | several      | some                   | none                |
 */
export function placeHook(spec: PodSpec, named: string | undefined, offline: boolean): Result<Container[]> {
  if (named !== undefined) {
    const container = findContainer(spec, named);
    if (container.type === 'refused') return container;
    return hasToken(container.value, spec, offline) ? found([container.value]) : refused('no-token', named);
  }
  const candidates = withToken(spec, offline);
  if (candidates.length === 0) return refused('no-token');
  if (candidates.length === 1) return found(candidates);
  const regular = spec.containers.filter((c) => hasToken(c, spec, offline));
  if (regular.length === 0 || candidates.some(hasOwnHook)) {
    return refused('container-needed', `one of ${names(candidates)}`);
  }
  // Any one shim hands over for the whole pod, so a tiny container need not risk an OOM kill for it.
  const roomy = regular.filter((c) => hasRoomForShim(c.resources));
  return found(roomy.length > 0 ? roomy : regular);
}

/** An after-exit pod is never fenced, so its lead may be any container with a token. */
export function placeLead(spec: PodSpec, named: string | undefined, offline: boolean): Result<Container[]> {
  if (named !== undefined) return placeHook(spec, named, offline);
  const candidates = withToken(spec, offline);
  const roomy = candidates.filter((c) => hasRoomForShim(c.resources));
  const lead = roomy.find((c) => spec.containers.includes(c)) ?? roomy[0] ?? candidates[0];
  return lead ? found([lead]) : refused('no-token');
}

export function findContainer(spec: PodSpec, name: string): Result<Container> {
  const container = longRunningContainers(spec).find((c) => c.name === name);
  return container ? found(container) : refused('unknown-container', `it is ${JSON.stringify(name)}`);
}

/** Warns of hooks that run beside ours and could use the API as this pod. */
export function otherHooks(spec: PodSpec, hooked: Container[], offline: boolean): Finding[] {
  const others = withToken(spec, offline).filter((c) => hasOwnHook(c) && !hooked.includes(c));
  return others.length > 0 ? [{ reason: 'other-hooks', detail: `in ${names(others)}` }] : [];
}

function withToken(spec: PodSpec, offline: boolean): Container[] {
  return longRunningContainers(spec).filter((c) => hasToken(c, spec, offline));
}

function hasOwnHook(container: Container): boolean {
  if (isFollower(container)) return splitHook(container).own.length > 0;
  return Boolean(container.lifecycle?.preStop) && !hasShimHook(container);
}

function names(containers: Container[]): string {
  return containers.map(({ name }) => name).join(', ');
}

/** The shim takes a quarter of the grace period that is left, and no fence rises with under 0.5 s to go. */
const MIN_GRACE_SECONDS = 3;

export function obstacles(spec: PodSpec, hooked: Container[]): Finding[] {
  const found: Finding[] = [];
  if (isWindows(spec)) found.push({ reason: 'windows' });

  const sleep = Math.max(0, ...hooked.map((c) => c.lifecycle?.preStop?.sleep?.seconds ?? 0));
  const grace = graceSeconds(spec);
  if (grace - sleep < MIN_GRACE_SECONDS) {
    const detail = sleep ? `it is ${grace}, and preStop sleeps for ${sleep}` : `it is ${grace}`;
    found.push({ reason: 'grace-too-short', detail });
  }
  for (const container of hooked) {
    const remedy = whyNotWrappable(container);
    if (remedy) found.push({ reason: 'hook-not-wrappable', detail: `${container.name}: ${remedy}` });
  }
  const tooSmall = hooked.length > 0 && !hooked.some((c) => hasRoomForShim(c.resources));
  if (tooSmall || !hasRoomForShim(spec.resources)) found.push({ reason: 'memory-too-low' });

  const clash = podClash(spec) ?? hooked.map(containerClash).find(Boolean);
  if (clash) found.push({ reason: 'name-clash', detail: clash });
  return found;
}

/** Why a container cannot be a follower, whose hook only waits for the lead container's and so needs no token. */
export function whyNotFollower(container: Container): string | undefined {
  if (!hasRoomForShim(container.resources)) return 'raise its memory limit to 16Mi';
  const clash = containerClash(container);
  return clash ? `rename its ${clash}` : whyNotWrappable(container);
}

/** The shim's image is for Linux, so a Windows pod would never finish pulling it. */
function isWindows({ os, nodeSelector }: PodSpec): boolean {
  const declared = [os?.name, nodeSelector?.['kubernetes.io/os'], nodeSelector?.['beta.kubernetes.io/os']];
  return declared.includes('windows');
}

/** The API server refuses a pod with a name or a mount path twice, whatever the webhook's failurePolicy. */
function podClash(spec: PodSpec): string | undefined {
  if (isInjected(spec)) return undefined;
  const isOurs = ({ name }: { name: string }): boolean => name === SHIM_NAME;
  if (spec.containers.some(isOurs) || spec.initContainers?.some(isOurs)) return `container ${SHIM_NAME}`;
  return spec.volumes?.some(isOurs) ? `volume ${SHIM_NAME}` : undefined;
}

/** What an earlier pass left in the container is no clash. */
function containerClash({ env, volumeMounts, volumeDevices }: Container): string | undefined {
  const isWithin = (path: string): boolean => `${path}/`.startsWith(`${SHIM_FOLDER}/`);
  const mounts = volumeMounts?.filter(
    ({ name, mountPath }) => name !== SHIM_NAME || mountPath !== SHIM_FOLDER,
  );
  if (mounts?.some((m) => isWithin(m.mountPath)) || volumeDevices?.some((d) => isWithin(d.devicePath))) {
    return `mount path ${SHIM_FOLDER}`;
  }
  const [variable] =
    Object.entries(SHIM_ENV).find(([ours, field]) =>
      env?.some(({ name, valueFrom }) => name === ours && valueFrom?.fieldRef?.fieldPath !== field),
    ) ?? [];
  return variable && `variable ${variable}`;
}
