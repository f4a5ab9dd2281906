/**
 * What `status` and `check` both ask a cluster: its version, where the install is, and which of its parts are
 * missing.
 */
import { parseConfig } from '../model/config/parse.ts';
import type { Config } from '../model/config/schema.ts';
import type { Api } from '../cluster/client/api.ts';
import { ApiError, hasStatus } from '../cluster/client/errors.ts';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  FENCES,
  pathOf,
  POLICIES,
  POLICY_BINDINGS,
} from '../cluster/client/paths.ts';
import type { LabelSelector, Namespaced, PodSpec, Stored, StringMap } from '../model/kubernetes.ts';
import { API_VERSION, FENCE_NAME, FENCE_POLICY, PRODUCT } from '../model/names.ts';
import { isStaying } from '../model/pods.ts';

/** Gives a version such as `v1.34.1`. Commands call this first, so it also explains a failure to connect. */
export async function serverVersion(api: Api): Promise<string> {
  const server = api.config.getCurrentCluster()?.server ?? '';
  try {
    const { gitVersion } = await api.call<{ gitVersion?: string }>('GET', '/version');
    if (gitVersion) return gitVersion;
  } catch (error) {
    if (hasStatus(error, 401)) {
      throw new Error(`the API server at ${server} does not accept your credentials`, { cause: error });
    }
    if (!(error instanceof SyntaxError)) {
      throw new Error(`cannot reach the API server at ${server}: ${causeOf(error)}`, { cause: error });
    }
  }
  throw new Error(`${server} does not answer as a Kubernetes API server`);
}

function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  const { name, message } = error as Error;
  if (name === 'AbortError') return 'no answer in time';
  return error instanceof ApiError ? `HTTP ${error.status}` : message.trim().replace(/\n[^]*/, '');
}

/** The resources of an API group's version. Every authenticated user may ask. */
export async function servedResources(api: Api, apiVersion: string): Promise<string[]> {
  const list = await api.get<{ resources: { name: string }[] }>(`/apis/${apiVersion}`);
  return list?.resources.map(({ name }) => name) ?? [];
}

export interface Deployment extends Namespaced {
  spec: { replicas?: number; selector: LabelSelector; template: { spec: PodSpec } };
  status?: { replicas?: number; readyReplicas?: number; updatedReplicas?: number };
}

export interface Install {
  namespace: string;
  config: Config;
}

export type InstallSearch =
  | ({ state: 'installed'; configMap: ConfigMap } & Install)
  | { state: 'absent' }
  /** An install may exist, but its settings cannot be read. */
  | { state: 'unknown'; cause: string };

export type ConfigMap = Namespaced & { data?: StringMap };

/** Looks in the given namespace; or else in the usual one, and then in all. */
export async function findInstall(api: Api, namespace: string | undefined): Promise<InstallSearch> {
  let found: ConfigMap[];
  try {
    found = await findConfigMaps(api, namespace);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    // Anyone may ask which kinds are served, and without our CRDs there can be no install.
    if ((await servedResources(api, API_VERSION)).length === 0) return { state: 'absent' };
    return { state: 'unknown', cause: `you may not read the ConfigMap ${PRODUCT}` };
  }
  return parseInstall(found);
}

async function findConfigMaps(api: Api, namespace: string | undefined): Promise<ConfigMap[]> {
  const path = pathOf(CONFIG_MAPS, { namespace: namespace ?? PRODUCT, name: PRODUCT });
  const configMap = await api.get<ConfigMap>(path);
  if (configMap) return [configMap];
  if (namespace !== undefined) return [];
  return api.list<ConfigMap>(pathOf(CONFIG_MAPS), {
    query: { labelSelector: `app.kubernetes.io/name=${PRODUCT}`, fieldSelector: `metadata.name=${PRODUCT}` },
  });
}

function parseInstall(found: ConfigMap[]): InstallSearch {
  const [configMap] = found;
  if (!configMap) return { state: 'absent' };
  if (found.length > 1) {
    const namespaces = found.map(({ metadata }) => metadata.namespace).join(', ');
    return { state: 'unknown', cause: `several namespaces have a ConfigMap ${PRODUCT} (${namespaces})` };
  }
  const { namespace } = configMap.metadata;
  try {
    const yaml = configMap.data?.['config.yaml'];
    if (yaml === undefined) throw new Error('it has no config.yaml');
    return { state: 'installed', namespace, config: parseConfig(yaml), configMap };
  } catch (error) {
    const [problem = ''] = (error as Error).message.split('\n');
    return { state: 'unknown', cause: `the ConfigMap ${namespace}/${PRODUCT} is not valid (${problem})` };
  }
}

export function readDeployment(api: Api, namespace: string): Promise<Deployment | undefined> {
  return api.get(pathOf(DEPLOYMENTS, { namespace, name: PRODUCT }));
}

/** Names the policy and its binding, if they do not exist or are being deleted. The fence's policy also needs the Fence. */
export async function missingParts(api: Api, name: string): Promise<string[]> {
  const parts: [title: string, path: string][] = [
    [`ValidatingAdmissionPolicy ${name}`, pathOf(POLICIES, { name })],
    [`ValidatingAdmissionPolicyBinding ${name}`, pathOf(POLICY_BINDINGS, { name })],
  ];
  if (name === FENCE_POLICY) parts.push([`Fence ${FENCE_NAME}`, pathOf(FENCES, { name: FENCE_NAME })]);
  const found = await Promise.all(parts.map(([, path]) => api.get<Stored>(path)));
  return parts.filter((_, i) => !isStaying(found[i])).map(([title]) => title);
}
