/**
 * Reads from pods' statuses whether the shim's image can be pulled, and remembers where it fails. There the
 * webhook adds no hook, since a pod without the hook is better than one that cannot start.
 */
import type { ContainerStatus, Pod, PodSpec } from '../../objects/kubernetes.ts';
import { SHIM_NAME } from '../../objects/names.ts';
import { isDeleting, isFinished } from '../../objects/pods.ts';
import { type ShimImage, shimVolumeOf } from './delivery.ts';

/** The kubelet's reasons for a container that waits because of an image. */
const PULL_FAILURES = new Set([
  'ErrImagePull',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'InvalidImageName',
  'ImageInspectError',
  'RegistryUnavailable',
  'SignatureValidationFailed',
]);

const MAX_MESSAGE = 400;

/** How a pod gets the shim. */
export type ShimSource = ShimImage & Required<Pick<ShimImage, 'delivery' | 'pullSecrets'>>;

export interface Stuck extends ShimSource {
  type: 'stuck';
  /** The kubelet's, such as ImagePullBackOff. */
  reason: string;
  /** The kubelet's, on one line and cut short. It may be empty. */
  message: string;
}

export type ShimPull = Stuck | (ShimSource & { type: 'pending' | 'pulled' });

/** Set if the pod cannot start because the shim's image cannot be pulled. It needs the whole pod. */
export function stuckOnShim(pod: Pod): Stuck | undefined {
  const pull = pullOfShim(pod);
  return pull?.type === 'stuck' ? pull : undefined;
}

/** Undefined if the pod gets no shim. */
export function pullOfShim(pod: Pod): ShimPull | undefined {
  const source = sourceOf(pod.spec);
  if (!source) return undefined;
  const statuses = dependents(pod, source);
  const failure = statuses
    .map(({ state }) => ({ reason: state?.waiting?.reason ?? '', message: state?.waiting?.message ?? '' }))
    // A volume has no status. Its failure shows on the containers that mount it, like that of their own image.
    .filter(({ message }) => source.delivery === 'init-container' || mentions(message, source.image))
    .find(({ reason }) => PULL_FAILURES.has(reason));
  if (!failure) return { ...source, type: statuses.some(hasRun) ? 'pulled' : 'pending' };
  // A pod that is being deleted or has finished will never start anyway, so it does not count as stuck.
  if (isDeleting(pod) || isFinished(pod)) return { ...source, type: 'pending' };
  const message = failure.message.slice(0, MAX_MESSAGE).replace(/[\s\p{C}]+/gu, ' ');
  return { ...source, type: 'stuck', reason: failure.reason, message };
}

/** Whether the pod pulls as a newly injected one would. Only then does its failure predict that new pods will fail. */
export function pullsLike(source: ShimSource, { image, pullPolicy, pullSecrets = [] }: ShimImage): boolean {
  // The API server fills a missing policy in, and never with Never.
  const samePolicy = pullPolicy ? source.pullPolicy === pullPolicy : source.pullPolicy !== 'Never';
  // The admission plugin AlwaysPullImages overrides any policy.
  const isLike = source.image === image && (samePolicy || source.pullPolicy === 'Always');
  return isLike && pullSecrets.every((s) => source.pullSecrets.includes(s));
}

function sourceOf(spec: PodSpec): ShimSource | undefined {
  const pullSecrets = spec.imagePullSecrets?.map(({ name }) => name) ?? [];
  const { image, imagePullPolicy } = spec.initContainers?.find(({ name }) => name === SHIM_NAME) ?? {};
  if (image) return { delivery: 'init-container', image, pullPolicy: imagePullPolicy, pullSecrets };
  const { reference, pullPolicy } = shimVolumeOf(spec)?.image ?? {};
  return reference ? { delivery: 'image-volume', image: reference, pullPolicy, pullSecrets } : undefined;
}

/** The statuses of the containers that cannot start without the image. */
function dependents({ spec, status }: Pod, { delivery }: ShimSource): ContainerStatus[] {
  const mounting = [...(spec.initContainers ?? []), ...spec.containers]
    .filter(({ volumeMounts }) => volumeMounts?.some(({ name }) => name === SHIM_NAME))
    .map(({ name }) => name);
  const names = delivery === 'init-container' ? [SHIM_NAME] : mounting;
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return statuses.filter(({ name }) => names.includes(name));
}

/** The kubelet also calls a container terminated that never started, once its pod ends. That one has no start time. */
function hasRun({ state, lastState }: ContainerStatus): boolean {
  return Boolean(state?.running ?? state?.terminated?.startedAt ?? lastState?.terminated?.startedAt);
}

/** The kubelet quotes the reference as it is written. Runtimes complete it, and CRI-O writes it as a URL. */
function mentions(message: string, image: string): boolean {
  const short = (reference: string): string =>
    reference.replace(/^(docker:\/\/)?(docker\.io\/(library\/)?)?/, '').replace(/(:latest)?[:,]?$/, '');
  return message.split(/[\s"\\]+/).some((word) => short(word) === short(image));
}

/** A failure is remembered this long after its last pod, or the stuck pod's replacement would get the hook again. */
export const LINGER_MS = 10 * 60_000;

/** A missing pull secret or a forged pod affects one namespace. Failures in this many point to the image itself. */
const WIDESPREAD = 3;

/** An older failure counts only for its own namespace, so that forgotten pods do not stop injection everywhere. */
export const WIDESPREAD_MS = 60 * 60_000;

interface Failure {
  /** When the first stuck pod was created. Unlike the time at which we saw it, this is the same on every replica. */
  since: number;
  /** Whether a pod has become stuck since the last pull in any namespace. */
  unrefuted: boolean;
  cause: string;
  /** By UID. */
  stuck: Set<string>;
  /** When the last stuck pod went away. */
  goneAt: number;
}

export class ImageFailures {
  readonly #byNamespace = new Map<string, Failure>();
  /** Pods seen before their pull ended. Only their success counts: any other may have pulled before the failure began. */
  readonly #awaited = new Set<string>();

  /** `pull` is undefined if the pod is gone, or says nothing about the pods that are injected now. */
  note(pod: Pod, pull: ShimPull | undefined, now: number): void {
    const { uid, namespace } = pod.metadata;
    const wasAwaited = this.#awaited.delete(uid);
    if (pull && pull.type !== 'pulled') this.#awaited.add(uid);
    if (pull?.type === 'stuck') {
      this.#noteStuck(pod, pull.reason, now);
      return;
    }
    const failure = this.#in(namespace, now);
    if (failure?.stuck.delete(uid)) failure.goneAt = now;
    if (pull?.type === 'pulled' && wasAwaited) this.#notePulled(namespace);
  }

  #noteStuck({ metadata }: Pod, reason: string, now: number): void {
    const { uid, namespace, name, creationTimestamp = '' } = metadata;
    const failure = this.#in(namespace, now);
    this.#byNamespace.set(namespace, {
      since: failure?.since ?? (Date.parse(creationTimestamp) || now),
      unrefuted: !failure?.stuck.has(uid) || failure.unrefuted,
      cause: `${reason} in ${namespace}/${name}`,
      stuck: (failure?.stuck ?? new Set<string>()).add(uid),
      goneAt: now,
    });
  }

  #notePulled(namespace: string): void {
    // A pod that is still stuck outweighs this one, whose node may have had the image already.
    if (this.#byNamespace.get(namespace)?.stuck.size === 0) this.#byNamespace.delete(namespace);
    for (const failure of this.#byNamespace.values()) failure.unrefuted = false;
  }

  /** Why no pod should get the image in this namespace, if so. */
  causeIn(namespace: string, now: number): string | undefined {
    const own = this.#in(namespace, now);
    if (own) return own.cause;
    return this.isWidespread(now) ? `pods are stuck on it in ${WIDESPREAD} or more namespaces` : undefined;
  }

  isWidespread(now: number): boolean {
    const recent = this.#all(now).filter(({ since, unrefuted }) => unrefuted && now - since < WIDESPREAD_MS);
    return recent.length >= WIDESPREAD;
  }

  /** How many namespaces have a failure of their own. */
  count(now: number): number {
    return this.#all(now).length;
  }

  #all(now: number): Failure[] {
    return [...this.#byNamespace.keys()].flatMap((namespace) => this.#in(namespace, now) ?? []);
  }

  #in(namespace: string, now: number): Failure | undefined {
    const failure = this.#byNamespace.get(namespace);
    if (failure?.stuck.size === 0 && now - failure.goneAt >= LINGER_MS) this.#byNamespace.delete(namespace);
    return this.#byNamespace.get(namespace);
  }
}
