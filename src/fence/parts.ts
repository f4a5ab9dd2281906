import type { Logger } from 'pino';
import type { Config } from '../model/config/schema.ts';
import { FENCE_NAME } from '../model/names.ts';
import type { Api } from '../cluster/client/api.ts';
import { ApiError } from '../cluster/client/errors.ts';
import { FENCES, pathOf } from '../cluster/client/paths.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';

export const FENCE_PATH = pathOf(FENCES, { name: FENCE_NAME });

/** What the fence's parts share. */
export interface Parts {
  api: Api;
  config: Config;
  log: Logger;
  cache: ClusterCache;
  /** Without it, the Fence has no backup, and the controller can prove nothing. */
  installNamespace?: string;
}

/** Whether the same call may succeed in a moment. */
export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.status === 429 || error.status >= 500;
}
