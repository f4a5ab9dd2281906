import type { KubeConfig } from '@kubernetes/client-node';
import { Api } from './api.ts';
import { loadKubeconfig } from './kubeconfig.ts';

export interface ConnectOptions {
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does, or the pod's own. */
export function connect({ kubeconfig, context }: ConnectOptions = {}): Api {
  const config = loadKubeconfig(kubeconfig);
  if (context) config.setCurrentContext(context);
  validateContext(config);
  return new Api(config);
}

/** The namespace that kubectl would use without -n. */
export function defaultNamespace({ config }: Api): string {
  return config.getContextObject(config.getCurrentContext())?.namespace || 'default';
}

function validateContext(config: KubeConfig): void {
  const name = config.getCurrentContext();
  if (!name) throw new Error('the kubeconfig has no current context: choose one with --context');
  const context = config.getContextObject(name);
  if (!context) throw new Error(`the kubeconfig has no context "${name}"`);
  const cluster = config.getCurrentCluster();
  if (!cluster?.server) throw new Error(`the kubeconfig has no server for the cluster "${context.cluster}"`);
  if (!/^https?:$/.test(URL.parse(cluster.server)?.protocol ?? '')) {
    throw new Error(`the server of the cluster "${context.cluster}" is not an http or https URL`);
  }
}
