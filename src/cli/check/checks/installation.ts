/** Whether the cluster suits the product, and the product's own objects are there and running. */
import { formatSelector } from '../../../model/enrolment/selector.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { unless } from '../../../cluster/client/errors.ts';
import {
  FENCES,
  HISTORIES,
  LEADERS,
  pathOf,
  PODS,
  STEP_DOWNS,
  VALIDATING_WEBHOOKS,
} from '../../../cluster/client/paths.ts';
import type { Pod, Stored } from '../../../model/kubernetes.ts';
import { API_VERSION, GROUP, PRODUCT } from '../../../model/names.ts';
import { VERSION } from '../../../version.ts';
import {
  type Deployment,
  findInstall,
  readDeployment,
  servedResources,
  serverVersion,
} from '../../cluster.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

// ValidatingAdmissionPolicy, and the pod's UID in a token's user, are both on by default from here.
const OLDEST_MINOR = 30;

export async function checkReachable(context: Context): Promise<Verdict> {
  try {
    context.version = await serverVersion(context.api);
    return ok(`${context.api.config.getCurrentCluster()?.server ?? ''} answers`);
  } catch (error) {
    return failed((error as Error).message);
  }
}

export function judgeVersion(version: string): Verdict {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(major) > 1 || Number(minor) >= OLDEST_MINOR
    ? ok(`Kubernetes ${version}`)
    : failed(`Kubernetes ${version} is older than 1.${OLDEST_MINOR}`);
}

interface WebhookConfiguration extends Stored {
  webhooks?: { rules?: { apiGroups?: string[] }[] }[];
}

/** Its CRDs stay when it is uninstalled, and then nothing would issue the certificate. Its webhook goes with it. */
export async function hasCertManager(api: Api): Promise<boolean> {
  const group = 'cert-manager.io';
  if (!(await servedResources(api, `${group}/v1`)).includes('certificates')) return false;
  const configurations = await unless([403], api.list<WebhookConfiguration>(pathOf(VALIDATING_WEBHOOKS)));
  const rules = configurations?.flatMap(({ webhooks = [] }) => webhooks.flatMap(({ rules = [] }) => rules));
  return rules?.some(({ apiGroups }) => apiGroups?.includes(group)) ?? true;
}

export async function checkCertManager({ api }: Context): Promise<Verdict> {
  return (await hasCertManager(api))
    ? ok('cert-manager is installed')
    : warning('cert-manager is not installed, and the chart uses it by default');
}

export async function checkNotInstalled({ api }: Context): Promise<Verdict> {
  const search = await findInstall(api, undefined);
  if (search.state === 'absent') return ok('there is no install yet');
  return warning(
    search.state === 'installed'
      ? `there is an install in the namespace ${search.namespace}`
      : `there may be an install: ${search.cause}`,
  );
}

export async function checkInstalled(context: Context): Promise<Verdict> {
  const search = await findInstall(context.api, context.namespace);
  if (search.state === 'absent')
    return failed(`there is no install in ${context.namespace ?? 'any namespace'}`);
  if (search.state === 'unknown') {
    return failed(search.cause, {
      remedy:
        "Pass -n with the install's namespace, as a user who may read it, and use the CLI of the install's version.",
    });
  }
  context.install = search;
  const { namespaces } = search.config;
  return ok(
    `in ${search.namespace}, for ${namespaces.length > 0 ? namespaces.join(', ') : 'all namespaces'}`,
  );
}

export async function checkCrds(context: Context): Promise<Verdict> {
  const needed = [
    LEADERS,
    ...(installOf(context).config.preStop.enabled ? [FENCES, STEP_DOWNS] : []),
    HISTORIES,
  ];
  const served = await servedResources(context.api, API_VERSION);
  const missing = needed.filter(({ resource }) => !served.includes(resource));
  const names = (kinds: typeof needed): string => kinds.map((k) => `${k.resource}.${GROUP}`).join(', ');
  if (missing.length === 0) return ok(`the cluster serves ${names(needed)}`);
  return missing.every((kind) => kind === HISTORIES)
    ? warning(`the cluster lacks ${names(missing)}, so no handover is recorded and status only estimates`)
    : failed(`the cluster lacks ${names(missing)}`);
}

export async function checkReplicas(context: Context): Promise<Verdict> {
  const { namespace } = installOf(context);
  const deployment = await readDeployment(context.api, namespace);
  if (!deployment) return failed(`there is no Deployment ${namespace}/${PRODUCT}`);
  const query = { labelSelector: formatSelector(deployment.spec.selector) };
  return judgeReplicas(deployment, await context.api.list<Pod>(pathOf(PODS, { namespace }), { query }));
}

export function judgeReplicas({ metadata, spec, status = {} }: Deployment, pods: Pod[]): Verdict {
  const { replicas: wanted = 1 } = spec;
  const { readyReplicas: ready = 0, updatedReplicas: updated = 0, replicas: existing = 0 } = status;
  if (wanted === 0) {
    return failed('the controller is scaled to zero', {
      remedy: `Scale it up: kubectl -n ${metadata.namespace} scale deployment ${PRODUCT} --replicas 2`,
      settled: true,
    });
  }
  const rolledOut = updated >= existing;
  const facts = [`${ready} of ${wanted} ready`, ...(rolledOut ? [] : ['a rollout is unfinished'])];
  if (ready >= wanted && rolledOut) return ok(facts.join(''));
  const waiting = new Set(pods.flatMap(whyWaiting));
  const message = facts.join(', and ') + (waiting.size > 0 ? ` (${[...waiting].join(', ')})` : '');
  const remedy = `See why: kubectl -n ${metadata.namespace} describe pods -l ${formatSelector(spec.selector)}`;
  return (ready === 0 ? failed : warning)(message, { remedy });
}

function whyWaiting({ spec, status }: Pod): string[] {
  if (!spec.nodeName) return ['not scheduled'];
  return (status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting?.reason ?? []);
}

export async function checkCliVersion(context: Context): Promise<Verdict> {
  const deployment = await readDeployment(context.api, installOf(context).namespace);
  const installed = deployment?.metadata.labels?.['app.kubernetes.io/version'];
  return installed === VERSION
    ? ok(`the CLI and the install are both ${VERSION}`)
    : warning(`the CLI is ${VERSION}, and the install is ${installed ?? 'of no stated version'}`);
}
