/**
 * The API server evaluates a policy for every write, unless its binding selects no parameter. So the bindings leave out
 * a Fence or a Namespace with the label `idle`. A write that adds an entry or a copy takes the label off with it.
 * No label means that the policy is enforced, so whoever does not know of it loses only time.
 */
import { hasStatus } from '../cluster/client/errors.ts';
import { NAMESPACES, pathOf } from '../cluster/client/paths.ts';
import type { Stored } from '../model/kubernetes.ts';
import { IDLE_LABEL } from '../model/names.ts';
import { FENCE_PATH, type Parts } from './parts.ts';

const LEAVING_MS = 1000;

/** The labels of such a write. */
export const IN_USE = { [IDLE_LABEL]: null };

/** The label goes on only over the version that was found idle. It comes off after a write that did not know of it. */
export async function markIdle(
  { api, log }: Parts,
  path: string,
  { metadata: { labels, resourceVersion } }: Stored,
  isIdle: boolean,
): Promise<void> {
  if (isIdle === (labels?.[IDLE_LABEL] !== undefined)) return;
  if (!isIdle) {
    await api.patch(path, { metadata: { labels: IN_USE } });
    return;
  }
  // A policy may forbid the label for good, so this is tried again only at the next change or resync.
  await api
    .patch(path, { metadata: { resourceVersion, labels: { [IDLE_LABEL]: 'true' } } })
    .catch((error: unknown) => {
      if (!hasStatus(error, 404, 409))
        log.debug({ path, cause: (error as Error).message }, 'not marked idle');
    });
}

/**
 * For a replica that stops. One that runs on puts the label back. After a rollback none does, and an earlier release
 * would add entries beside it, which the next upgrade's bindings would then not enforce. It never rejects.
 */
export async function unmarkIdle({ api, installNamespace: name }: Parts): Promise<void> {
  const paths = name === undefined ? [FENCE_PATH] : [FENCE_PATH, pathOf(NAMESPACES, { name })];
  const patch = { metadata: { labels: IN_USE } };
  await Promise.allSettled(paths.map((path) => api.patch(path, patch, { timeoutMs: LEAVING_MS })));
}
