import { entriesInBackup } from './rules/copies.ts';
import { API_VERSION, FENCE_NAME } from '../objects/names.ts';
import type { Pod, Stored } from '../objects/kubernetes.ts';
import { isDeleting } from '../objects/pods.ts';
import type { Fence, FenceEntry } from '../objects/records.ts';
import { unless } from '../kube/errors.ts';
import { FENCES, NAMESPACES, pathOf, PODS } from '../kube/paths.ts';
import type { Parts } from './parts.ts';

/** No pod can be fenced until the Fence is back, so a read that hangs is not waited for. */
const READ = { timeoutMs: 2000 };

/**
 * Creates the Fence, with the entries of the one before it. They go into the create itself, since the backup follows
 * the Fence and an empty one would erase it. The last Fence that this replica saw has those that had no copy yet.
 */
export async function createFence(parts: Parts, lastSeen: Fence | undefined): Promise<void> {
  const { api, cache, log } = parts;
  const annotations = (await readInstallNamespace(parts))?.metadata.annotations ?? {};
  const found = Object.entries({
    ...entriesInBackup(annotations, (uid) => cache.pods.get(uid)?.pod.metadata),
    ...lastSeen?.pods,
  });
  const healthy = await Promise.all(found.map(([uid, entry]) => isHealthy(parts, uid, entry)));
  const entries = found.filter((_, i) => !healthy[i]);

  const pods = Object.fromEntries(entries);
  const fence = { apiVersion: API_VERSION, kind: 'Fence', metadata: { name: FENCE_NAME }, pods };
  if (!(await unless([409], api.create(pathOf(FENCES), fence)))) return;
  if (!lastSeen && entries.length === 0) log.info('created the Fence');
  else log.warn({ entries: entries.length }, 'the Fence was deleted, and has been restored');
}

async function readInstallNamespace({
  api,
  cache,
  installNamespace: name,
}: Parts): Promise<Stored | undefined> {
  if (name === undefined) return undefined;
  return api.get<Stored>(pathOf(NAMESPACES, { name }), READ).catch(() => cache.installNamespace);
}

/** Others can write the backup, and that must not fence a pod for good. In doubt the entry is kept. */
async function isHealthy({ api }: Parts, uid: string, { namespace, name }: FenceEntry): Promise<boolean> {
  if (!namespace || !name) return false;
  const pod = await api.get<Pod>(pathOf(PODS, { namespace, name }), READ).catch(() => undefined);
  return pod?.metadata.uid === uid && !isDeleting(pod);
}
