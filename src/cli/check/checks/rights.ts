/** Whether the installer, the controller and the shim have the RBAC permissions that they need. */
import type { Config } from '../../../model/config/schema.ts';
import { namedNamespace } from '../../../model/enrolment/target.ts';
import { accountMay, type Action } from '../../../cluster/client/access.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import {
  ACCESS_REVIEWS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  ENDPOINTS,
  groupOf,
  LEASES,
  MUTATING_WEBHOOKS,
  NAMESPACES,
  pathOf,
  PODS,
  POLICIES,
  POLICY_BINDINGS,
  type Resource,
  SECRETS,
} from '../../../cluster/client/paths.ts';
import type { Stored } from '../../../model/kubernetes.ts';
import { PRODUCT } from '../../../model/names.ts';
import {
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  ROLE_BINDINGS,
  ROLES,
  SERVICE_ACCOUNTS,
} from '../../../removal/objects.ts';
import { count, some } from '../../text.ts';
import { neededRights } from '../needed-rights.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

const OWN_REVIEWS: Resource = { ...ACCESS_REVIEWS, resource: 'selfsubjectaccessreviews' };

/** What installing the chart with its defaults takes. Helm keeps its record in a Secret. */
export function installerActions(namespace: string): Action[] {
  const clusterWide = [
    { apiVersion: 'apiextensions.k8s.io/v1', resource: 'customresourcedefinitions' },
    CLUSTER_ROLES,
    CLUSTER_ROLE_BINDINGS,
    MUTATING_WEBHOOKS,
    POLICIES,
    POLICY_BINDINGS,
  ];
  const namespaced = [
    DEPLOYMENTS,
    CONFIG_MAPS,
    SECRETS,
    { apiVersion: 'v1', resource: 'services' },
    SERVICE_ACCOUNTS,
    ROLES,
    ROLE_BINDINGS,
    { apiVersion: 'policy/v1', resource: 'poddisruptionbudgets' },
  ];
  const create = (kind: Resource): Action => ({
    verb: 'create',
    group: groupOf(kind),
    resource: kind.resource,
  });
  return [...clusterWide.map(create), ...namespaced.map((kind) => ({ ...create(kind), namespace }))];
}

export async function checkInstallerRights({ api, namespace = PRODUCT }: Context): Promise<Verdict> {
  const denied = await deniedOf(installerActions(namespace), async (resourceAttributes) => {
    const review = { spec: { resourceAttributes } };
    return (await api.create<{ status: { allowed: boolean } }>(pathOf(OWN_REVIEWS), review)).status.allowed;
  });
  return denied ? failed(`you may not ${denied}`) : ok(`you may create the chart's objects in ${namespace}`);
}

export async function checkControllerRights(context: Context): Promise<Verdict> {
  const install = installOf(context);
  const rights = neededRights(install, 'controller');
  const deniedWith = (loss: string | undefined): Promise<string> =>
    deniedOf(
      rights.filter((right) => right.loss === loss).map(({ action }) => action),
      (action) => accountMay(context.api, { namespace: install.namespace, name: PRODUCT }, action),
    );
  const denied = await deniedWith(undefined);
  if (denied) return failed(`the controller may not ${denied}`);
  const losses: string[] = [];
  for (const loss of new Set(rights.flatMap((right) => right.loss ?? []))) {
    const lacking = await deniedWith(loss);
    if (lacking) losses.push(`may not ${lacking}, so ${loss}`);
  }
  return losses.length > 0
    ? warning(`the controller ${losses.join('; and ')}`)
    : ok(`the controller has the ${count(rights.length, 'right')} that it needs`);
}

/** Without these permissions a shim cannot read its Leader, nor an aggregated API server the Fence. Neither says so. */
export async function checkShimRights(context: Context): Promise<Verdict> {
  const anyAccount = { namespace: installOf(context).namespace, name: `${PRODUCT}-check` };
  const needed = neededRights(installOf(context), 'everyone').map(({ action }) => action);
  const denied = await deniedOf(needed, (a) => accountMay(context.api, anyAccount, a));
  return denied
    ? failed(`service accounts may not ${denied}`)
    : ok(
        `service accounts may get Leaders${installOf(context).config.fence.enabled ? ' and watch the Fence' : ''}`,
      );
}

/** The refused actions in words. Empty if there are none. */
async function deniedOf(needed: Action[], may: (action: Action) => Promise<boolean>): Promise<string> {
  const allowed = await Promise.all(needed.map(may));
  const denied = needed.filter((_, i) => !allowed[i]);
  return some(
    denied.map(
      ({ verb, resource, namespace }) => `${verb} ${resource}${namespace ? ` in ${namespace}` : ''}`,
    ),
    6,
  );
}

export async function checkNamespaces(context: Context): Promise<Verdict> {
  const watched = watchedByNamespace(installOf(context).config);
  if (watched.size === 0) return ok('the settings name no namespace');
  const found = await Promise.all([...watched].map(([name, kinds]) => problemOf(context, name, kinds)));
  const problems = found.filter((problem) => problem !== undefined);
  return problems.length > 0
    ? failed(`nothing is freed in ${some(problems, 6)}`)
    : ok(`the controller may watch the ${count(watched.size, 'namespace')} that its settings name`);
}

function watchedByNamespace(config: Config): Map<string, Set<Resource>> {
  const watched = new Map<string, Set<Resource>>();
  const add = (name: string, ...kinds: Resource[]): void => {
    watched.set(name, new Set([...(watched.get(name) ?? []), ...kinds]));
  };
  for (const name of config.namespaces) add(name, PODS, LEASES);
  for (const name of config.configMapLocks) add(name, CONFIG_MAPS);
  for (const name of config.endpointsLocks) add(name, ENDPOINTS);
  for (const name of config.targets.flatMap((target) => namedNamespace(target) ?? [])) add(name, PODS);
  return watched;
}

async function problemOf(context: Context, name: string, kinds: Set<Resource>): Promise<string | undefined> {
  const account = { namespace: installOf(context).namespace, name: PRODUCT };
  const refused: string[] = [];
  for (const kind of kinds) {
    const action = { group: groupOf(kind), resource: kind.resource, namespace: name };
    const asked = ['list', 'watch'].map((verb) => accountMay(context.api, account, { ...action, verb }));
    if ((await Promise.all(asked)).includes(false)) refused.push(kind.resource);
  }
  if (refused.length === 0) return undefined;
  return `${name} (${(await absenceOf(context, name)) ?? `the controller may not watch its ${refused.join(' or ')}`})`;
}

async function absenceOf({ api }: Context, name: string): Promise<string | undefined> {
  try {
    const { metadata } = await api.call<Stored>('GET', pathOf(NAMESPACES, { name }));
    return metadata.deletionTimestamp ? 'it is being deleted' : undefined;
  } catch (error) {
    if (hasStatus(error, 404)) return 'it does not exist';
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
