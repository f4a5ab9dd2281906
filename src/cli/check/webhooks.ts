import { hasStaticTarget } from '../../config/schema.ts';
import { GROUP, PRODUCT } from '../../objects/names.ts';
import type { LabelSelector } from '../../objects/kubernetes.ts';
import { MUTATING_WEBHOOKS, pathOf, type Resource, VALIDATING_WEBHOOKS } from '../../kube/paths.ts';
import { type Context, installOf } from './context.ts';
import { failed, ok, type Verdict } from './verdict.ts';

const ENDPOINT_SLICES: Resource = { apiVersion: 'discovery.k8s.io/v1', resource: 'endpointslices' };

/** In this order: the API server calls them in turn, and the stamp must see the write that was signed off. */
const LEASE_ENTRIES = [`hand-over.${GROUP}`, `stamp.${GROUP}`];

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
    {
      kind: 'ValidatingWebhookConfiguration',
      of: VALIDATING_WEBHOOKS,
      needed: hasStaticTarget(config),
    },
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
  return names[0] === LEASE_ENTRIES[0]
    ? ok(`${names.join(' and ')} are registered`)
    : failed(LEASE_ENTRIES.join(' must come before '));
}

export async function checkLeaseEntries(context: Context): Promise<Verdict> {
  return judgeLeaseEntries((await readWebhooks(context)).flatMap(({ webhooks }) => webhooks));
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
