import type { Api } from '../../../cluster/client/api.ts';
import { callsWebhookIn } from '../../../model/config/schema.ts';
import type { Container, LabelSelector, PodSpec } from '../../../model/kubernetes.ts';
import type { Install } from '../../cluster.ts';

/** One object of the rendered chart. */
export interface ChartObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  webhooks?: { name: string; namespaceSelector?: LabelSelector }[];
  rules?: { verbs: string[] }[];
}

/** What the checks share. A check that reads what an earlier one found lists that one in `needs`. */
export interface Context {
  api: Api;
  /** Where the install is, or will be, if the user said so. */
  namespace?: string;
  /** Where to try a pod, if the user said so. */
  probeNamespace?: string;
  /** How to try the shim's image with a real pod. Without this, it is not tried. */
  pull?: { seconds: number; always: boolean };
  /** What is about to be installed. */
  manifest?: ChartObject[];
  signal: AbortSignal;
  version?: string;
  install?: Install;
}

export function installOf({ install }: Context): Install {
  if (!install) throw new Error('no install was found');
  return install;
}

/** The user's choice, or a namespace that the webhook covers. It never covers the install's own. */
export function probeNamespaceOf(context: Context): string | undefined {
  const { namespace, config } = installOf(context);
  const covered = config.namespaces.length > 0 ? config.namespaces : ['default', 'kube-public'];
  return context.probeNamespace ?? covered.find((name) => name !== namespace && callsWebhookIn(config, name));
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
