/** Whether the installer, the controller and the shim have the RBAC permissions that they need. */
import type { Config } from '../../../model/config/schema.ts';
import { namedNamespace } from '../../../model/enrolment/target.ts';
import { API_SERVER_SLICE } from '../../../fence/rules/endpoint-slice.ts';
import { accountMay, type Action } from '../../../cluster/client/access.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import {
  ACCESS_REVIEWS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  ENDPOINT_SLICES,
  ENDPOINTS,
  EVENTS,
  FENCES,
  groupOf,
  HISTORIES,
  LEADERS,
  LEASES,
  MUTATING_WEBHOOKS,
  NAMESPACES,
  NODES,
  pathOf,
  PODS,
  POLICIES,
  POLICY_BINDINGS,
  REPLICA_SETS,
  type Resource,
  SECRETS,
  STEP_DOWNS,
} from '../../../cluster/client/paths.ts';
import type { Stored } from '../../../model/kubernetes.ts';
import {
  BACKUP_POLICY,
  ELECTIONS_ROLE,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  PRODUCT,
  PROOF_NAME,
  REMOVAL_ROLE,
} from '../../../model/names.ts';
import {
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  ROLE_BINDINGS,
  ROLES,
  SERVICE_ACCOUNTS,
} from '../../../removal/objects.ts';
import { count, some } from '../../text.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

const OWN_REVIEWS: Resource = { ...ACCESS_REVIEWS, resource: 'selfsubjectaccessreviews' };
const POD_UID_EXTRA: Resource = {
  apiVersion: 'authentication.k8s.io/v1',
  resource: 'userextras/authentication.kubernetes.io/pod-uid',
};
const READ = ['get', 'list', 'watch'];

function actions(kind: Resource, verbs: string[], scope: Pick<Action, 'namespace' | 'name'> = {}): Action[] {
  const [resource = '', ...below] = kind.resource.split('/');
  const subresource = below.join('/') || undefined;
  return verbs.map((verb) => ({ verb, group: groupOf(kind), resource, subresource, ...scope }));
}

/** Permissions that no handover depends on. Each comes with what is lost without it. */
function lesserActions(installNamespace: string): [loss: string, Action[]][] {
  return [
    ['no handover is recorded', actions(HISTORIES, ['get', 'list', 'create', 'patch', 'delete'])],
    [
      'a change of targets needs a restart',
      actions(CONFIG_MAPS, ['list', 'watch'], { namespace: installNamespace, name: PRODUCT }),
    ],
  ];
}

/** Every other call that the controller makes under these settings. */
function controllerActions(config: Config, installNamespace: string): Action[] {
  const scopes = config.namespaces.length > 0 ? config.namespaces : [undefined];
  const selectsNamespaces = config.targets.some(({ namespaceSelector }) => namespaceSelector);
  const fence = [
    ...actions(STEP_DOWNS, ['list', 'watch', 'create', 'delete']),
    ...(config.replacePods ? scopes.flatMap((namespace) => actions(PODS, ['delete'], { namespace })) : []),
    ...actions(FENCES, ['create']),
    ...actions(FENCES, [...READ, 'patch'], { name: FENCE_NAME }),
    ...actions(NAMESPACES, [...READ, 'patch'], { name: installNamespace }),
    ...actions(SERVICE_ACCOUNTS, ['impersonate'], { namespace: installNamespace, name: PROOF_NAME }),
    ...actions(POD_UID_EXTRA, ['impersonate']),
    ...actions(NODES, ['get']),
    ...actions(ENDPOINT_SLICES, ['list', 'watch'], API_SERVER_SLICE),
    ...[POLICIES, POLICY_BINDINGS].flatMap((kind) =>
      [FENCE_POLICY, BACKUP_POLICY, GATE_POLICY].flatMap((name) =>
        actions(kind, [...READ, 'patch'], { name }),
      ),
    ),
    ...actions(SERVICE_ACCOUNTS, ['get', 'patch'], { namespace: installNamespace, name: PRODUCT }),
    ...[CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS].flatMap((kind) =>
      [ELECTIONS_ROLE, REMOVAL_ROLE].flatMap((name) => actions(kind, ['get', 'patch'], { name })),
    ),
    ...[ROLES, ROLE_BINDINGS].flatMap((kind) => actions(kind, ['list', 'patch'], { name: ELECTIONS_ROLE })),
  ];
  return [
    ...scopes.flatMap((namespace) => [
      ...actions(PODS, READ, { namespace }),
      ...actions(LEASES, [...READ, 'patch'], { namespace }),
      ...[CONFIG_MAPS, ENDPOINTS].flatMap((kind) => actions(kind, ['get'], { namespace })),
      ...actions(EVENTS, ['create'], { namespace }),
      ...[REPLICA_SETS, DEPLOYMENTS, NAMESPACES].flatMap((kind) => actions(kind, ['get'], { namespace })),
    ]),
    ...config.configMapLocks.flatMap((namespace) => actions(CONFIG_MAPS, [...READ, 'patch'], { namespace })),
    ...config.endpointsLocks.flatMap((namespace) => actions(ENDPOINTS, [...READ, 'patch'], { namespace })),
    ...(selectsNamespaces ? scopes.flatMap((name) => actions(NAMESPACES, ['list', 'watch'], { name })) : []),
    ...actions(LEADERS, [...READ, 'create', 'patch', 'delete']),
    ...actions(ACCESS_REVIEWS, ['create']),
    ...(config.preStop.enabled ? fence : []),
    ...config.wake.flatMap((rule) => actions(rule, ['list', 'patch'], { namespace: rule.namespace })),
  ];
}

/** What installing the chart with its defaults takes. Helm keeps its record in a Secret. */
function installerActions(namespace: string): Action[] {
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
  return [
    ...clusterWide.flatMap((kind) => actions(kind, ['create'])),
    ...namespaced.flatMap((kind) => actions(kind, ['create'], { namespace })),
  ];
}

export async function checkInstallerRights({ api, namespace = PRODUCT }: Context): Promise<Verdict> {
  const denied = await deniedOf(installerActions(namespace), async (resourceAttributes) => {
    const review = { spec: { resourceAttributes } };
    return (await api.create<{ status: { allowed: boolean } }>(pathOf(OWN_REVIEWS), review)).status.allowed;
  });
  return denied ? failed(`you may not ${denied}`) : ok(`you may create the chart's objects in ${namespace}`);
}

export async function checkControllerRights(context: Context): Promise<Verdict> {
  const { namespace, config } = installOf(context);
  const needed = controllerActions(config, namespace);
  const may = (action: Action): Promise<boolean> =>
    accountMay(context.api, { namespace, name: PRODUCT }, action);
  const denied = await deniedOf(needed, may);
  if (denied) return failed(`the controller may not ${denied}`);
  const lesser = lesserActions(namespace);
  const losses: string[] = [];
  for (const [loss, wanted] of lesser) {
    const lacking = await deniedOf(wanted, may);
    if (lacking) losses.push(`may not ${lacking}, so ${loss}`);
  }
  const total = needed.length + lesser.flatMap(([, wanted]) => wanted).length;
  return losses.length > 0
    ? warning(`the controller ${losses.join('; and ')}`)
    : ok(`the controller has the ${count(total, 'right')} that it needs`);
}

/** Without these permissions a shim cannot read its Leader, nor an aggregated API server the Fence. Neither says so. */
export async function checkShimRights(context: Context): Promise<Verdict> {
  const anyAccount = { namespace: installOf(context).namespace, name: `${PRODUCT}-check` };
  const needed = [...actions(LEADERS, ['get']), ...actions(FENCES, ['list', 'watch'])];
  const denied = await deniedOf(needed, (a) => accountMay(context.api, anyAccount, a));
  return denied
    ? failed(`service accounts may not ${denied}`)
    : ok('service accounts may get Leaders and watch the Fence');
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
