import type { Logger } from 'pino';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import type { Fencing } from '../fence/fencing.ts';
import type { Holders } from '../holder/holders.ts';
import type { Config } from '../model/config/schema.ts';
import type { Pod } from '../model/kubernetes.ts';
import type { Observer } from './rules/report.ts';
import type { Silences } from './silences.ts';

/** What the facts are read from. */
export interface Sources {
  api: Api;
  config: Config;
  cache: ClusterCache;
  holders: Holders;
  silences: Silences;
}

/** What the actions are carried out with. */
export interface Parts extends Sources {
  log: Logger;
  fence: Pick<Fencing, 'raise' | 'prove'>;
  /** Whether the gate will stay for as long as this pod could offer a lock, even if the install is deleted. */
  holdGate: (pod: Pod) => Promise<boolean>;
  observer: Observer;
}
