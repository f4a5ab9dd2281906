import type { Logger } from 'pino';
import type { Config } from '../model/config/schema.ts';
import type { Api } from '../cluster/client/api.ts';
import type { Metrics } from '../observe/metrics.ts';
import type { Reporter } from '../observe/reporter.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Fencing } from '../fence/fencing.ts';
import type { Removal } from '../removal/removal.ts';
import type { Holders } from '../holder/holders.ts';

/** What the controller's parts share. */
export interface Context {
  api: Api;
  config: Config;
  log: Logger;
  cache: ClusterCache;
  fence: Fencing;
  holders: Holders;
  removal: Removal;
  reporter: Reporter;
  metrics: Metrics;
}
