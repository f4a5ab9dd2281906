import type { Container, PodSpec } from '../../objects/kubernetes.ts';
import { hasShimHook, isFollower, longRunningContainers, splitHook } from '../../objects/pods.ts';
import { type Finding, found, refused, type Result } from '../../objects/reasons/index.ts';
import { hasRoomForShim } from './resources.ts';
import { hasToken } from './token.ts';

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
