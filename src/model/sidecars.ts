/**
 * Which containers of a pod may act as its leader. To know which one elects is not enough: beside an elector sidecar,
 * another container does the work, and learns only later that the lock is lost.
 */
import { containersOf } from './enrolment/lock-patterns.ts';
import type { Settings } from './enrolment/settings.ts';
import type { Container, PodSpec } from './kubernetes.ts';
import type { LockId } from './locks/lock.ts';
import { longRunningContainers } from './pods.ts';

/** Proxies and helpers that hold no election and do nothing on a leader's behalf. */
const WELL_KNOWN = new Set([
  'kube-rbac-proxy',
  'oauth-proxy',
  'oauth2-proxy',
  'istio-proxy',
  'linkerd-proxy',
  'kuma-dp',
  'consul-dataplane',
  'cloud-sql-proxy',
  'livenessprobe',
  'csi-node-driver-registrar',
  'configmap-reload',
  'prometheus-config-reloader',
  'fluent-bit',
]);

/** By its name, or the last part of its image's. Mirrors rename the rest, and OpenShift's images have only a digest. */
export function isWellKnownSidecar({ name, image = '' }: Container): boolean {
  const [repository = ''] = image.slice(image.lastIndexOf('/') + 1).split(/[:@]/);
  return WELL_KNOWN.has(name) || WELL_KNOWN.has(repository);
}

/**
 * The containers that the settings name as the only ones that act on this lock, if any. In the other modes `container`
 * alone only says where the hook goes, since pods with an elector sidecar have it too.
 */
export function onlyActors(settings: Settings, namespace: string, halves: LockId[]): string[] {
  const named = containersOf(settings, namespace, halves);
  const { mode, container, locks } = settings;
  return mode === 'enabled' && container !== undefined && !locks ? [container] : named;
}

/** The containers that may run on when the lock is freed. A name that the pod lacks says nothing of the others. */
export function harmlessContainers(spec: PodSpec, actors: string[]): string[] {
  const all = longRunningContainers(spec);
  const isNamed = actors.length > 0 && actors.every((actor) => all.some(({ name }) => name === actor));
  const harmless = all.filter((each) => (isNamed ? !actors.includes(each.name) : isWellKnownSidecar(each)));
  // A pod of nothing else holds a lock all the same, so one of them is not what it seems.
  return harmless.length < all.length ? harmless.map(({ name }) => name) : [];
}
