/** What rules the hook out, because it would be useless or would harm the pod. */
import { SHIM_FOLDER, SHIM_NAME } from '../../objects/names.ts';
import type { Container, PodSpec } from '../../objects/kubernetes.ts';
import { isInjected } from '../../objects/pods.ts';
import type { Finding } from '../../objects/reasons/index.ts';
import { graceSeconds, SHIM_ENV, whyNotWrappable } from './hook.ts';
import { hasRoomForShim } from './resources.ts';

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

/** Why a container cannot have the hook that waits for the lead's. That one needs no token. */
export function whyNotFollower(container: Container): string | undefined {
  if (!hasRoomForShim(container.resources)) return 'raise its memory limit to 16Mi';
  const clash = containerClash(container);
  return clash ? `rename its ${clash}` : whyNotWrappable(container);
}

/** A Linux init image would leave such a pod pulling for ever. */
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
