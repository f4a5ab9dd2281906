import { KubeConfig } from '@kubernetes/client-node';
import { Api } from './api.ts';

export interface ConnectOptions {
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does, or the pod's own. */
export function connect({ kubeconfig, context }: ConnectOptions = {}): Api {
  const config = new KubeConfig();
  if (kubeconfig === undefined) config.loadFromDefault();
  else config.loadFromFile(kubeconfig);
  if (context !== undefined) {
    if (!config.getContextObject(context)) throw new Error(`the kubeconfig has no context "${context}"`);
    config.setCurrentContext(context);
  }
  return new Api(config);
}
