/** The cluster that `deploy` changes, and the install that is there already. */
import { findInstall, type InstallSearch, serverVersion } from '../../src/cli/cluster.ts';
import type { Api } from '../../src/cluster/client/api.ts';
import { connect, type ConnectOptions } from '../../src/cluster/client/connect.ts';
import { PRODUCT } from '../../src/model/names.ts';

export interface Place {
  namespace: string;
  /** Helm's name for the install. */
  release: string;
  isNew: boolean;
}

/** The context is named even if the user named none, since the current one may be switched during the build. */
export interface Target extends Place, ConnectOptions {
  api: Api;
  description: string;
}

/** A cluster takes one install, so one that exists decides the place. */
export function choosePlace(search: InstallSearch, wanted: string | undefined): Place {
  if (search.state === 'absent') return { namespace: wanted ?? PRODUCT, release: PRODUCT, isNew: true };
  if (search.state === 'unknown') throw new Error(`There may be an install already, but ${search.cause}.`);

  const { namespace, labels, annotations } = search.configMap.metadata;
  const release = annotations?.['meta.helm.sh/release-name'];
  const found = `There is an install in the namespace ${namespace}`;
  if (wanted && wanted !== namespace) throw new Error(`${found}, and a cluster takes only one.`);
  if (labels?.['helm.toolkit.fluxcd.io/name'])
    throw new Error(`${found}, which Flux manages. Upgrade it there.`);
  if (!release) throw new Error(`${found}, which Helm did not make. Upgrade it as it was installed.`);
  return { namespace, release, isNew: false };
}

export async function findTarget(options: ConnectOptions & { namespace?: string }): Promise<Target> {
  const api = connect(options);
  const version = await serverVersion(api);
  const { context } = api.config;
  const server = `${api.config.getCurrentCluster()?.server ?? ''}, Kubernetes ${version}`;
  const place = choosePlace(await findInstall(api, undefined), options.namespace);
  const cluster = context ? `the context ${context}` : "this pod's cluster";
  const description = `the namespace ${place.namespace} of ${cluster} (${server})`;
  return { ...place, api, context, kubeconfig: options.kubeconfig, description };
}
