import type { Config } from '../../config/schema.ts';
import { API_SERVER_SLICE } from '../../fence/rules/endpoint-slice.ts';
import {
  BACKUP_POLICY,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  PRODUCT,
  PROOF_NAME,
} from '../../objects/names.ts';
import { accountMay, type Action } from '../../kube/access.ts';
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
  pathOf,
  PODS,
  POLICIES,
  POLICY_BINDINGS,
  type Resource,
  SECRETS,
} from '../../kube/paths.ts';
import { count, some } from '../text.ts';
import { type Context, installOf } from './context.ts';
import { failed, ok, type Verdict, warning } from './verdict.ts';

const OWN_REVIEWS: Resource = { ...ACCESS_REVIEWS, resource: 'selfsubjectaccessreviews' };
const RBAC = 'rbac.authorization.k8s.io/v1';
const REPLICA_SETS: Resource = { ...DEPLOYMENTS, resource: 'replicasets' };
const SERVICE_ACCOUNTS: Resource = { apiVersion: 'v1', resource: 'serviceaccounts' };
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

/** Without these every handover still works, so each comes with what is lost. */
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
    ...actions(FENCES, ['create']),
    ...actions(FENCES, [...READ, 'patch'], { name: FENCE_NAME }),
    ...actions(NAMESPACES, [...READ, 'patch'], { name: installNamespace }),
    ...actions(SERVICE_ACCOUNTS, ['impersonate'], { namespace: installNamespace, name: PROOF_NAME }),
    ...actions(POD_UID_EXTRA, ['impersonate']),
    ...actions(ENDPOINT_SLICES, ['list', 'watch'], API_SERVER_SLICE),
    ...[POLICIES, POLICY_BINDINGS].flatMap((kind) =>
      [FENCE_POLICY, BACKUP_POLICY, GATE_POLICY].flatMap((name) =>
        actions(kind, ['list', 'watch'], { name }),
      ),
    ),
  ];
  return [
    ...scopes.flatMap((namespace) => [
      ...actions(PODS, READ, { namespace }),
      ...actions(LEASES, [...READ, 'patch'], { namespace }),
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
    { apiVersion: RBAC, resource: 'clusterroles' },
    { apiVersion: RBAC, resource: 'clusterrolebindings' },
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
    { apiVersion: RBAC, resource: 'roles' },
    { apiVersion: RBAC, resource: 'rolebindings' },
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

/** Without these a shim finds no Leader, and an aggregated API server no Fence. Both fail silently. */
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
