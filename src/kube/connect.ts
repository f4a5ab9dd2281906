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
  if (!config.getCurrentCluster()) throw new Error(`the kubeconfig has no cluster "${context.cluster}"`);
}
