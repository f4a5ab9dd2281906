/** What the pods that `check` tries have in common. */
import type { Container, PodSpec } from '../../objects/kubernetes.ts';
import { type Context, installOf } from './context.ts';

/** The user's choice, or a namespace that the webhook covers. It never covers the install's own. */
export function probeNamespaceOf(context: Context): string | undefined {
  const { namespace, config } = installOf(context);
  const covered = config.namespaces.length > 0 ? config.namespaces : ['default', 'kube-public'];
  return context.probeNamespace ?? covered.find((name) => name !== namespace);
}

/** Admissible under restricted Pod Security, a quota, and a registry allow-list that lets the shim in. */
export function probeSpec(container: Omit<Container, 'name'>): PodSpec {
  const resources = { cpu: '100m', memory: '64Mi' };
  return {
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'probe',
        ...container,
        resources: { requests: resources, limits: resources },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        },
      },
    ],
  };
}
