import type { Logger } from 'pino';
import type { Config } from '../config/schema.ts';
import { FENCE_NAME } from '../objects/names.ts';
import type { Api } from '../kube/api.ts';
import { ApiError } from '../kube/errors.ts';
import { FENCES, pathOf } from '../kube/paths.ts';
import type { ClusterCache } from '../controller/cache/cluster.ts';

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
