/**
 * Whether the webhooks are registered, and whether the API server really calls them. They fail open, so the only
 * sign of a failed call is an object that comes back from a dry run unchanged.
 */
import { callsWebhookIn, hasStaticTarget } from '../../../model/config/schema.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { selects } from '../../../model/enrolment/selector.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import {
  ENDPOINT_SLICES,
  LEASES,
  MUTATING_WEBHOOKS,
  pathOf,
  PODS,
  VALIDATING_WEBHOOKS,
} from '../../../cluster/client/paths.ts';
import type { LabelSelector, Lease, PodTemplate } from '../../../model/kubernetes.ts';
import { currentStamp } from '../../../model/locks/stamp.ts';
import { ELECTION_LABEL, GROUP, PRODUCT, SHIM_NAME, WATCHED_LABEL } from '../../../model/names.ts';
import { isInjected } from '../../../model/pods.ts';
import { formatMicroTime } from '../../../model/time.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf, probeNamespaceOf, probeSpec } from './context.ts';
import { checkImageVolume } from './image-volume.ts';
import { HOLDING_ENTRIES } from '../../../handover/rules/hold.ts';

/** The API server calls these in order, and the stamp must see the write as the others have changed it. */
const LEASE_ENTRIES = [
  'hand-over',
  ...Array.from({ length: HOLDING_ENTRIES }, (_, i) => `hold-${i + 1}`),
  'stamp',
].map((name) => `${name}.${GROUP}`);

export interface Webhook {
  name: string;
  clientConfig: { caBundle?: string; service?: { namespace: string; name: string } };
  namespaceSelector?: LabelSelector;
}

/** The webhooks of each configuration that the install's settings call for; none if it is missing. */
export function readWebhooks(context: Context): Promise<{ kind: string; webhooks: Webhook[] }[]> {
  const { config } = installOf(context);
  const kinds = [
    { kind: 'MutatingWebhookConfiguration', of: MUTATING_WEBHOOKS, needed: config.preStop.enabled },
    { kind: 'ValidatingWebhookConfiguration', of: VALIDATING_WEBHOOKS, needed: hasStaticTarget(config) },
  ];
  return Promise.all(
    kinds
      .filter(({ needed }) => needed)
      .map(async ({ kind, of }) => {
        const object = await context.api.get<{ webhooks?: Webhook[] }>(pathOf(of, { name: PRODUCT }));
        return { kind, webhooks: object?.webhooks ?? [] };
      }),
  );
}

export function judgeLeaseEntries(webhooks: Webhook[]): Verdict {
  const names = webhooks.map(({ name }) => name).filter((name) => LEASE_ENTRIES.includes(name));
  const missing = LEASE_ENTRIES.filter((name) => !names.includes(name));
  if (missing.length > 0)
    return failed(`the webhook configuration has no entry ${missing.join(', and no ')}`);
  const misplaced = LEASE_ENTRIES.findIndex((name, i) => names[i] !== name);
  return misplaced < 0
    ? ok(`the ${names.length} entries for Leases are registered`)
    : failed(`${LEASE_ENTRIES[misplaced]} must come before ${names[misplaced]}`);
}

export async function checkLeaseEntries(context: Context): Promise<Verdict> {
  const { config } = installOf(context);
  const webhooks = (await readWebhooks(context)).flatMap(({ webhooks }) => webhooks);
  const verdict = judgeLeaseEntries(webhooks);
  const isWanted = watches(config, 'kube-system') && callsWebhookIn(config, 'kube-system');
  if (verdict.result !== 'ok' || !isWanted || !webhooks.some(sparesKubeSystem)) return verdict;
  return warning("the cluster has taken kube-system out of the webhook's selectors", {
    remedy: 'Set webhook.kubeSystem to false, so that no hook or stamp is expected there.',
  });
}

function sparesKubeSystem({ name, namespaceSelector = {} }: Webhook): boolean {
  const labels = { 'kubernetes.io/metadata.name': 'kube-system' };
  return LEASE_ENTRIES.includes(name) && !selects(namespaceSelector, labels);
}

export async function checkWebhooks(context: Context): Promise<Verdict> {
  const { namespace } = installOf(context);
  const missing = (await readWebhooks(context)).find(({ webhooks }) => webhooks.length === 0);
  if (missing) return failed(`there is no ${missing.kind} ${PRODUCT}`);

  const slices = await context.api.list<{ endpoints?: { conditions?: { ready?: boolean } }[] | null }>(
    pathOf(ENDPOINT_SLICES, { namespace }),
    { query: { labelSelector: `kubernetes.io/service-name=${PRODUCT}` } },
  );
  return slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready))
    ? ok(`registered, and the Service ${namespace}/${PRODUCT} has a ready endpoint`)
    : failed(`the Service ${namespace}/${PRODUCT} is missing or has no ready endpoint`);
}

function probePod(image: string): object {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { generateName: `${PRODUCT}-check-`, labels: { [ELECTION_LABEL]: 'pre-stop' } },
    // Only a container with a token gets the hook, and the default account may have it switched off.
    spec: { ...probeSpec({ image }), automountServiceAccountToken: true },
  };
}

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
    const options = { query: { dryRun: 'All' } };
    const pod = await context.api.create<PodTemplate>(pathOf(PODS, { namespace }), probe, options);
    if (!isInjected(pod.spec)) return failed(`a dry-run pod in ${namespace} came back without the hook`);
    return install.config.shim.delivery === 'image-volume' ||
      !pod.spec.initContainers?.some(({ name }) => name === SHIM_NAME)
      ? await checkImageVolume(context.api, pod.spec)
      : ok(`a dry-run pod in ${namespace} came back with the hook`);
  } catch (error) {
    return dryRunRefused(error, 'pod', namespace);
  }
}

export async function checkStamp(context: Context): Promise<Verdict> {
  const install = installOf(context);
  const namespace =
    context.probeNamespace ??
    install.config.namespaces.find((name) => callsWebhookIn(install.config, name)) ??
    install.namespace;
  const now = formatMicroTime(Date.now());
  const probe = {
    metadata: { generateName: `${PRODUCT}-check-`, labels: { [WATCHED_LABEL]: 'true' } },
    spec: { holderIdentity: `${PRODUCT}-check`, leaseDurationSeconds: 15, acquireTime: now, renewTime: now },
  };
  try {
    const lease = await context.api.create<Lease>(pathOf(LEASES, { namespace }), probe, {
      query: { dryRun: 'All' },
    });
    return currentStamp(lease)
      ? ok(`a dry-run Lease in ${namespace} came back stamped`)
      : failed(`a dry-run Lease in ${namespace} came back without a stamp`);
  } catch (error) {
    return dryRunRefused(error, 'Lease', namespace);
  }
}

function dryRunRefused(error: unknown, kind: 'pod' | 'Lease', namespace: string): Verdict {
  if (!hasStatus(error, 400, 403, 404, 422)) throw error;
  const remedy = `Pass --probe-namespace, with a covered namespace in which you may create ${kind}s.`;
  return failed(`a dry-run ${kind} in ${namespace} was refused: ${error.message}`, { remedy, settled: true });
}
