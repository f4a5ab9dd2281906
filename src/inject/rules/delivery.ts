/** How the shim gets into the pod: as an image volume, or in a volume that an init container fills. */
import { SHIM_FOLDER, SHIM_NAME, SHIM_PATH } from '../../model/names.ts';
import type { Container, LimitRangeItem, PodSpec, Volume } from '../../model/kubernetes.ts';
import { hasShimHook, splitHook } from '../../model/pods.ts';
import { add, append, type PatchOperation, replace } from './patch.ts';
import { hasRoomForShim, installerResources, installerSecurity } from './init-container.ts';
import type { Delivery } from '../../model/config/shim.ts';

export interface ShimImage {
  image: string;
  pullPolicy?: string;
  pullSecrets?: readonly string[];
  delivery?: Delivery;
}

/** The shim's path in the image of every release. For an image volume, /shim links to it. */
const SHIM_IN_IMAGE = '/usr/local/bin/lease-handoff-shim';

// On disk it would inherit noexec from the node, and keep cluster-autoscaler from removing the node.
// The limit holds the shim twice, as when the init container runs again.
const EMPTY_DIR = { name: SHIM_NAME, emptyDir: { medium: 'Memory', sizeLimit: '16Mi' } };

/**
 * `hooked` are all containers that run the shim, the lead first. Ours are found by name alone: other plugins
 * reorder init containers, and add mounts and limits to them.
 */
export function deliverShim(
  spec: PodSpec,
  hooked: Container[],
  shim: ShimImage,
  ranges?: LimitRangeItem[],
): PatchOperation[] {
  const secrets = missingPullSecrets(spec, shim).map((name) => ({ name }));
  return [
    ...(takesImageVolume(spec, hooked, shim) ? mountImage(spec, shim) : copyShim(spec, hooked, shim, ranges)),
    ...append('/spec/imagePullSecrets', spec.imagePullSecrets, secrets),
  ];
}

export function missingPullSecrets(spec: PodSpec, { image, pullSecrets = [] }: ShimImage): string[] {
  // A pod that was injected offline with another image has no use for our secrets.
  if (imageInUse(spec, image) !== image) return [];
  return [...new Set(pullSecrets)].filter((name) => !spec.imagePullSecrets?.some((s) => s.name === name));
}

export function shimVolumeOf(spec: PodSpec): Volume | undefined {
  return spec.volumes?.find(({ name }) => name === SHIM_NAME);
}

/** An API server that does not know image volumes at all, as 1.30, leaves an emptyDir that nothing fills. */
export function getsShim(spec: PodSpec): boolean {
  const volume = shimVolumeOf(spec);
  return volume !== undefined && (volume.image ?? installerOf(spec)) !== undefined;
}

function installerOf(spec: PodSpec): Container | undefined {
  return spec.initContainers?.find(({ name }) => name === SHIM_NAME);
}

/** A pod that was injected before, offline or in an earlier call of the webhook, keeps the image that it got. */
function imageInUse(spec: PodSpec, otherwise: string): string {
  return installerOf(spec)?.image ?? shimVolumeOf(spec)?.image?.reference ?? otherwise;
}

/**
 * An API server with the feature off drops an image volume after admission, without a word, and the hook then
 * has no program. A handover can be spared, but not the app's own preStop, which that program runs.
 */
function takesImageVolume(spec: PodSpec, hooked: Container[], { delivery }: ShimImage): boolean {
  if (installerOf(spec) || hooked.some(hasOwnPreStop)) return false;
  const volume = shimVolumeOf(spec);
  return volume ? Boolean(volume.image) : delivery === 'image-volume';
}

function hasOwnPreStop(container: Container): boolean {
  return hasShimHook(container) ? splitHook(container).own.length > 0 : Boolean(container.lifecycle?.preStop);
}

function mountImage(spec: PodSpec, { image: reference, pullPolicy }: ShimImage): PatchOperation[] {
  const volume = { name: SHIM_NAME, image: { reference, ...(pullPolicy && { pullPolicy }) } };
  return append('/spec/volumes', spec.volumes, shimVolumeOf(spec) ? [] : [volume]);
}

function copyShim(
  spec: PodSpec,
  hooked: Container[],
  shim: ShimImage,
  ranges?: LimitRangeItem[],
): PatchOperation[] {
  const volume = shimVolumeOf(spec);
  return [
    ...(installerOf(spec) ? [] : addInstaller(spec, hooked, shim, ranges)),
    ...append('/spec/volumes', spec.volumes, volume ? [] : [EMPTY_DIR]),
    // An earlier pass chose an image volume, but a container with its own preStop has been added since.
    ...(volume?.image ? [replace(`/spec/volumes/${spec.volumes?.indexOf(volume)}`, EMPTY_DIR)] : []),
  ];
}

function addInstaller(
  spec: PodSpec,
  hooked: Container[],
  shim: ShimImage,
  ranges?: LimitRangeItem[],
): PatchOperation[] {
  const app = hooked.find((c) => hasRoomForShim(c.resources));
  const installer = {
    name: SHIM_NAME,
    image: imageInUse(spec, shim.image),
    ...(shim.pullPolicy && { imagePullPolicy: shim.pullPolicy }),
    command: [SHIM_IN_IMAGE, 'install', SHIM_PATH],
    ...installerResources(app?.resources, ranges),
    securityContext: installerSecurity(spec, app),
    volumeMounts: [{ name: SHIM_NAME, mountPath: SHIM_FOLDER }],
  };
  // A native sidecar can be stopped before later init containers have run, and its own hook needs the shim.
  const sidecar = spec.initContainers?.findIndex((c) => hooked.includes(c)) ?? -1;
  return sidecar >= 0
    ? [add(`/spec/initContainers/${sidecar}`, installer)]
    : append('/spec/initContainers', spec.initContainers, [installer]);
}
