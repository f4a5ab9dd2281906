import type { Container, PodSpec } from '../objects.ts';
import { longRunningContainers } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';

/** Signs that a pod changes things that the fence cannot stop, which makes after-exit the safer mode. */
export function actsOutsideApi(spec: PodSpec): Finding | undefined {
  const containers = longRunningContainers(spec);
  const signs = [
    spec.hostNetwork && 'hostNetwork',
    spec.hostPID && 'hostPID',
    spec.volumes?.some((volume) => volume.hostPath) && 'hostPath',
    containers.some((c) => c.securityContext?.privileged) && 'privileged',
    containers.some(addsCapabilities) && 'added capabilities',
  ].filter(Boolean);
  return signs.length > 0 ? { reason: 'acts-outside-api', detail: signs.join(', ') } : undefined;
}

/** Even restricted Pod Security allows NET_BIND_SERVICE. */
function addsCapabilities({ securityContext }: Container): boolean {
  return securityContext?.capabilities?.add?.some((name) => name !== 'NET_BIND_SERVICE') ?? false;
}
