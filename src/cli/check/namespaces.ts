/** Whether the controller can watch each namespace that its settings name. It sets the others aside. */
import type { Config } from '../../config/schema.ts';
import { namedNamespace } from '../../enrolment/rules/target.ts';
import { PRODUCT } from '../../objects/names.ts';
import type { Stored } from '../../objects/kubernetes.ts';
import { accountMay } from '../../kube/access.ts';
import { hasStatus } from '../../kube/errors.ts';
import {
  CONFIG_MAPS,
  ENDPOINTS,
  groupOf,
  LEASES,
  NAMESPACES,
  pathOf,
  PODS,
  type Resource,
} from '../../kube/paths.ts';
import { count, some } from '../text.ts';
import { type Context, installOf } from './context.ts';
import { failed, ok, type Verdict } from './verdict.ts';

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
