/** What a pod's status says about the pull of the shim's image, as opposed to the app's own images. */
import { type ShimImage, shimVolumeOf } from './delivery.ts';
import { SHIM_NAME } from '../../objects/names.ts';
import type { ContainerStatus, Pod, PodSpec } from '../../objects/kubernetes.ts';
import { isDeleting, isFinished } from '../../objects/pods.ts';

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
  // Nobody waits for such a pod to start.
  if (isDeleting(pod) || isFinished(pod)) return { ...source, type: 'pending' };
  const message = failure.message.slice(0, MAX_MESSAGE).replace(/[\s\p{C}]+/gu, ' ');
  return { ...source, type: 'stuck', reason: failure.reason, message };
}

/** Whether the pod asks for the image as a pod would that is injected now. Only then does its fate foretell theirs. */
export function pullsLike(source: ShimSource, { image, pullPolicy, pullSecrets = [] }: ShimImage): boolean {
  // The API server fills a missing policy in, and never with Never.
  const samePolicy = pullPolicy ? source.pullPolicy === pullPolicy : source.pullPolicy !== 'Never';
  return source.image === image && samePolicy && pullSecrets.every((s) => source.pullSecrets.includes(s));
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
