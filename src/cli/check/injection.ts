import { ELECTION_LABEL, PRODUCT } from '../../objects/names.ts';
import type { PodTemplate } from '../../objects/kubernetes.ts';
import { isInjected } from '../../objects/pods.ts';
import { hasStatus } from '../../kube/errors.ts';
import { pathOf, PODS } from '../../kube/paths.ts';
import { type Context, installOf } from './context.ts';
import { checkImageVolume } from './image-volume.ts';
import { probeNamespaceOf, probeSpec } from './probe-pod.ts';
import { failed, ok, type Verdict } from './verdict.ts';

function probePod(image: string): object {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { generateName: `${PRODUCT}-check-`, labels: { [ELECTION_LABEL]: 'pre-stop' } },
    // Only a container with a token gets the hook, and the default account may have it switched off.
    spec: { ...probeSpec({ image }), automountServiceAccountToken: true },
  };
}

/** The webhook fails open, so the hook's absence is the only sign that the API server cannot call it. */
export async function checkInjection(context: Context): Promise<Verdict> {
  const install = installOf(context);
  const namespace = probeNamespaceOf(context);
  if (namespace === undefined) {
    return failed("namespaces lists only the install's own, where no pod is injected", {
      remedy: "Add your workloads' namespaces to the chart's namespaces, or set preStop.enabled to false.",
      settled: true,
    });
  }
  try {
    const probe = probePod(install.config.shim.image ?? PRODUCT);
    const warnings: string[] = [];
    const options = { query: { dryRun: 'All' }, onWarning: (text: string) => warnings.push(text) };
    const pod = await context.api.create<PodTemplate>(pathOf(PODS, { namespace }), probe, options);
    if (!isInjected(pod.spec)) return withoutHook(namespace, warnings);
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

function withoutHook(namespace: string, warnings: string[]): Verdict {
  const message = `a dry-run pod in ${namespace} came back without the hook`;
  const holdingBack = warnings.find((text) => text.includes('[image-failing]'));
  if (!holdingBack) return failed(message);
  return failed(`${message}: ${holdingBack}`, {
    remedy:
      "Delete the pods that are stuck on the shim's image, which status -A lists. Then run check again: a pull that succeeds lets the webhook inject.",
  });
}
