import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Api } from './api.ts';
import { inCluster } from './in-cluster.ts';
import { loadKubeconfig } from './kubeconfig.ts';

export interface ConnectOptions {
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does: in the given file, or else in KUBECONFIG or ~/.kube/config, or else the pod's own. */
export function connect({ kubeconfig, context }: ConnectOptions = {}): Api {
  if (kubeconfig) return new Api(loadKubeconfig([kubeconfig], context));
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const paths = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const found = paths.filter((path) => existsSync(path));
  if (found.length > 0) return new Api(loadKubeconfig(found, context));
  if (process.env.KUBERNETES_SERVICE_HOST && !context) return new Api(inCluster(process.env));
  throw new Error(`no kubeconfig at ${paths.join(' or ')}: set KUBECONFIG, or pass --kubeconfig`);
}

/** The namespace that kubectl would use without -n. */
export function defaultNamespace({ config }: Api): string {
  return config.namespace || 'default';
}
