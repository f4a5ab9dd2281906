import type { Container, PodSpec, SecurityContext } from '../../objects/kubernetes.ts';

/**
 * The init container's security context. It has no privilege, and otherwise says what the app's container says:
 * one cluster demands a user or a seccomp profile on every container, and the next refuses a pod that sets one.
 */
export function installerSecurity(spec: PodSpec, app: Container | undefined): SecurityContext {
  const pod = spec.securityContext ?? {};
  const own = app?.securityContext ?? {};
  const context: SecurityContext = {
    allowPrivilegeEscalation: false,
    capabilities: { drop: [...new Set(['ALL', ...(own.capabilities?.drop ?? [])])] },
    readOnlyRootFilesystem: true,
    ...nonRoot(pod, own),
  };
  for (const key of ['runAsUser', 'runAsGroup', 'seLinuxOptions'] as const) {
    if (own[key] != null) Object.assign(context, { [key]: own[key] });
  }
  for (const key of ['seccompProfile', 'appArmorProfile'] as const) {
    // A profile that was made for the app could kill the copy, and the pod would never start.
    if (own[key] || pod[key]?.type === 'Localhost') context[key] = { type: 'RuntimeDefault' };
  }
  // The kubelet refuses a pod that asks for any other profile on a node without AppArmor.
  if (own.appArmorProfile?.type === 'Unconfined') context.appArmorProfile = own.appArmorProfile;
  return context;
}

/** The image's own user is not root. But with the app's root under runAsNonRoot, the container would never start. */
function nonRoot(pod: SecurityContext, own: SecurityContext): SecurityContext {
  if ((own.runAsUser ?? pod.runAsUser) !== 0) return { runAsNonRoot: true };
  return pod.runAsNonRoot ? { runAsNonRoot: false } : {};
}
