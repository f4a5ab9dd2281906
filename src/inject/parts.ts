import type { Logger } from 'pino';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import type { Config } from '../model/config/schema.ts';
import type { Pod } from '../model/kubernetes.ts';

/** What it takes to notice that injection has harmed a pod, and to take it back. */
export interface Parts {
  api: Api;
  config: Config;
  log: Logger;
  cache: ClusterCache;
  warnOfPod: (pod: Pod, reason: string, message: string) => Promise<void>;
}
