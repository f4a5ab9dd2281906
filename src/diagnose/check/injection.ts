import { ELECTION_LABEL, PRODUCT } from '../../core/names.ts';
import type { PodTemplate } from '../../core/objects.ts';
import { isInjected } from '../../core/pods.ts';
import { hasStatus } from '../../kube/errors.ts';
import { pathOf, PODS } from '../../kube/paths.ts';
import type { Install } from '../install.ts';
import { type Context, installOf } from './context.ts';
import { checkImageVolume } from './image-volume.ts';
import { failed, ok, type Verdict } from './verdict.ts';

/** A namespace that the webhook covers. It never covers the install's own. */
function probeNamespaceOf({ namespace, config }: Install): string | undefined {
  const covered = config.namespaces.length > 0 ? config.namespaces : ['default', 'kube-public'];
  return covered.find((name) => name !== namespace);
}

/** Admissible under restricted Pod Security, a quota, and a registry allow-list that lets the shim in. */
function probePod(image: string): object {
  const resources = { cpu: '100m', memory: '64Mi' };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { generateName: `${PRODUCT}-check-`, labels: { [ELECTION_LABEL]: 'pre-stop' } },
    spec: {
      // Only a container with a token gets the hook, and the default account may have it switched off.
      automountServiceAccountToken: true,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'probe',
          image,
          resources: { requests: resources, limits: resources },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}

/** The webhook fails open, so the hook's absence is the only sign that the API server cannot call it. */
export async function checkInjection(context: Context): Promise<Verdict> {
  const install = installOf(context);
  const namespace = context.probeNamespace ?? probeNamespaceOf(install);
  if (namespace === undefined) {
    return failed("namespaces lists only the install's own, where no pod is injected", {
      remedy: "Add your workloads' namespaces to the chart's namespaces, or set preStop.enabled to false.",
      settled: true,
    });
  }
  try {
    const probe = probePod(install.config.shim.image ?? PRODUCT);
    const options = { query: { dryRun: 'All' } };
    const pod = await context.api.create<PodTemplate>(pathOf(PODS, { namespace }), probe, options);
    if (!isInjected(pod.spec)) return failed(`a dry-run pod in ${namespace} came back without the hook`);
    return install.config.shim.delivery === 'image-volume'
      ? await checkImageVolume(context.api, pod.spec)
      : ok(`a dry-run pod in ${namespace} came back with the hook`);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422)) throw error;
    return failed(`a dry-run pod in ${namespace} was refused: ${error.message}`, {
      remedy: 'Pass --probe-namespace, with a covered namespace in which you may create pods.',
      settled: true,
    });
  }
}
