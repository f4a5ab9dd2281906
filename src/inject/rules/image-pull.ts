/** Reads from a pod's status whether the shim has arrived, or the pod is stuck on it. */
import type { ContainerStatus, Pod, PodSpec } from '../../model/kubernetes.ts';
import { SHIM_FOLDER, SHIM_NAME } from '../../model/names.ts';
import { isDeleting, isFinished } from '../../model/pods.ts';
import { type ShimImage, shimVolumeOf } from './delivery.ts';
import { oneLine } from './steps.ts';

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

/** Its reasons for one that the runtime cannot create or start. */
export const CANNOT_START = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];

/** A containerd that knows no image volumes takes the mount for a host path with no name, and tries to create that. */
const MOUNT_FAILURES = ['failed to mkdir ""', 'ImageVolumeMountFailed', SHIM_NAME, SHIM_FOLDER];

/** How a pod gets the shim. */
export type ShimSource = ShimImage & Required<Pick<ShimImage, 'delivery' | 'pullSecrets'>>;

export interface Fault {
  /** The kubelet's, such as ImagePullBackOff. */
  reason: string;
  /** The kubelet's, on one line and cut short. It may be empty. */
  message: string;
}

export type Stuck = ShimSource & Fault & { type: 'stuck' };

/** `failed` is a pod that never restarts a container, and has ended because our init container did not run. */
export type ShimPull =
  Stuck | (ShimSource & Fault & { type: 'failed' }) | (ShimSource & { type: 'pending' | 'pulled' });

/** Set if the pod cannot start because the shim's image cannot be pulled, mounted or run. It needs the whole pod. */
export function stuckOnShim(pod: Pod): Stuck | undefined {
  const pull = pullOfShim(pod);
  return pull?.type === 'stuck' ? pull : undefined;
}

/** Undefined if the pod gets no shim. */
export function pullOfShim(pod: Pod): ShimPull | undefined {
  const source = sourceOf(pod.spec);
  if (!source) return undefined;
  const statuses = dependents(pod, source);
  const isCopied = source.delivery === 'init-container';
  const fault = statuses
    .map((each) => (isCopied ? faultOfCopy(each) : faultOfMount(each, source)))
    .find(Boolean);
  if (!fault)
    return { ...source, type: statuses.some(isCopied ? hasSucceeded : hasRun) ? 'pulled' : 'pending' };
  // A deletion or an eviction ends a container too, and such a pod will never start anyway.
  if (isDeleting(pod) || pod.status?.reason) return { ...source, type: 'pending' };
  const found = { ...source, reason: fault.reason, message: oneLine(fault.message) };
  if (!isFinished(pod)) return { ...found, type: 'stuck' };
  return statuses.some(({ state }) => state?.terminated)
    ? { ...found, type: 'failed' }
    : { ...source, type: 'pending' };
}

export function isPullFailure({ reason }: Fault): boolean {
  return PULL_FAILURES.has(reason);
}

function faultOfCopy({ state, lastState }: ContainerStatus): Fault | undefined {
  const { reason = '', message = '' } = state?.waiting ?? {};
  if (PULL_FAILURES.has(reason) || CANNOT_START.includes(reason)) return { reason, message };
  const end = reason === 'CrashLoopBackOff' ? lastState?.terminated : state?.terminated;
  if (!end?.exitCode || end.reason === 'ContainerStatusUnknown') return undefined;
  return { reason: end.reason ?? 'Error', message: `exit code ${end.exitCode}` };
}

/** A volume has no status. Its failure shows on the containers that mount it, among failures of their own. */
function faultOfMount({ state }: ContainerStatus, { image }: ShimSource): Fault | undefined {
  const { reason = '', message = '' } = state?.waiting ?? {};
  const isOurs = PULL_FAILURES.has(reason)
    ? mentions(message, image)
    : CANNOT_START.includes(reason) && MOUNT_FAILURES.some((words) => message.includes(words));
  return isOurs ? { reason, message } : undefined;
}

function hasSucceeded({ state }: ContainerStatus): boolean {
  return state?.terminated?.exitCode === 0;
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
export function hasRun({ state, lastState }: ContainerStatus): boolean {
  return Boolean(state?.running ?? state?.terminated?.startedAt ?? lastState?.terminated?.startedAt);
}

/** The kubelet quotes the reference as it is written. Runtimes complete it, and CRI-O writes it as a URL. */
function mentions(message: string, image: string): boolean {
  const short = (reference: string): string =>
    reference.replace(/^(docker:\/\/)?(docker\.io\/(library\/)?)?/, '').replace(/(:latest)?[:,]?$/, '');
  return message.split(/[\s"\\]+/).some((word) => short(word) === short(image));
}
