import { backupPatch } from './rules/copies.ts';
import type { Fence } from '../objects/records.ts';
import { unless } from '../kube/errors.ts';
import { NAMESPACES, pathOf } from '../kube/paths.ts';
import { FENCE_PATH, type Parts } from './parts.ts';

/** Keeps the annotations of the install's Namespace in step with the Fence. */
export async function reconcileBackup({ api, cache }: Parts): Promise<undefined> {
  if (!cache.installNamespace) return;
  const { name, resourceVersion, annotations: current = {} } = cache.installNamespace.metadata;
  const patchFor = (fence: Fence | undefined): object | undefined =>
    fence && backupPatch(fence, current, (key) => cache.locks.lease(key));
  if (!patchFor(cache.fence)) return;

  // The Fence is read after the version that guards the write, so a replica that lags cannot drop a newer copy.
  const annotations = patchFor(await api.get<Fence>(FENCE_PATH));
  if (!annotations) return;
  // After a conflict, the watch brings the newer Namespace and with it another round.
  await unless(
    [409],
    api.patch(pathOf(NAMESPACES, { name }), { metadata: { resourceVersion, annotations } }),
  );
}
