/** How the shim gets into the pod: a volume, an init container that fills it, and that image's pull secrets. */
import { SHIM_FOLDER, SHIM_NAME, SHIM_PATH } from '../names.ts';
import type { Container, PodSpec } from '../objects.ts';
import { add, append, type PatchOperation } from './patch.ts';
import { copyResources, hasRoomForShim } from './resources.ts';

export const PULL_POLICIES = ['Always', 'IfNotPresent', 'Never'] as const;

export interface ShimImage {
  image: string;
  pullPolicy?: string;
  pullSecrets?: readonly string[];
}

const SHIM_IN_IMAGE = '/usr/local/bin/lease-handoff-shim';

// On disk it would inherit noexec from the node, and keep cluster-autoscaler from removing the node.
const VOLUME = { name: SHIM_NAME, emptyDir: { medium: 'Memory' } };

/** Ours are found by name alone: other plugins reorder init containers, and add mounts and limits to them. */
export function deliverShim(spec: PodSpec, hooked: Container[], shim: ShimImage): PatchOperation[] {
  const hasVolume = spec.volumes?.some(({ name }) => name === SHIM_NAME);
  const secrets = missingPullSecrets(spec, shim).map((name) => ({ name }));
  return [
    ...(installerOf(spec) ? [] : addInstaller(spec, hooked, shim)),
    ...append('/spec/volumes', spec.volumes, hasVolume ? [] : [VOLUME]),
    ...append('/spec/imagePullSecrets', spec.imagePullSecrets, secrets),
  ];
}

export function missingPullSecrets(spec: PodSpec, { image, pullSecrets = [] }: ShimImage): string[] {
  // A pod that was injected offline with another image has no use for our secrets.
  if ((installerOf(spec)?.image ?? image) !== image) return [];
  return [...new Set(pullSecrets)].filter((name) => !spec.imagePullSecrets?.some((s) => s.name === name));
}

function installerOf(spec: PodSpec): Container | undefined {
  return spec.initContainers?.find(({ name }) => name === SHIM_NAME);
}

function addInstaller(spec: PodSpec, hooked: Container[], shim: ShimImage): PatchOperation[] {
  const installer = {
    name: SHIM_NAME,
    image: shim.image,
    ...(shim.pullPolicy && { imagePullPolicy: shim.pullPolicy }),
    command: [SHIM_IN_IMAGE, 'install', SHIM_PATH],
    ...copyResources(hooked.find((c) => hasRoomForShim(c.resources))?.resources),
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      readOnlyRootFilesystem: true,
      ...nonRoot(spec),
      seccompProfile: { type: 'RuntimeDefault' },
    },
    volumeMounts: [{ name: SHIM_NAME, mountPath: SHIM_FOLDER }],
  };
  // A native sidecar can be stopped before later init containers have run, and its own hook needs the shim.
  const sidecar = spec.initContainers?.findIndex((c) => hooked.includes(c)) ?? -1;
  return sidecar >= 0
    ? [add(`/spec/initContainers/${sidecar}`, installer)]
    : append('/spec/initContainers', spec.initContainers, [installer]);
}

/**
 * No runAsUser, which could fall outside OpenShift's range: the image's user is numeric. But the pod's
 * user is inherited, and as root under runAsNonRoot the init container would never start.
 */
function nonRoot({ securityContext }: PodSpec): { runAsNonRoot?: boolean } {
  if (securityContext?.runAsUser !== 0) return { runAsNonRoot: true };
  return securityContext.runAsNonRoot ? { runAsNonRoot: false } : {};
}
