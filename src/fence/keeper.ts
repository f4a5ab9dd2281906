/**
 * Keeps the Fence: creates it, backs it up, restores it if it is deleted, and lifts its entries. An entry is lifted
 * only 30 s after an uncached read showed its pod gone. If the pod cannot be looked for, the entry stays.
 */
import { watches } from '../model/enrolment/namespaces.ts';
import { unless } from '../cluster/client/errors.ts';
import { FENCES, NAMESPACES, pathOf, PODS } from '../cluster/client/paths.ts';
import type { Pod, Stored } from '../model/kubernetes.ts';
import { API_VERSION, BACKUP_PREFIX, FENCE_NAME } from '../model/names.ts';
import { isDeleting } from '../model/pods.ts';
import type { Fence, FenceEntry } from '../model/records.ts';
import { Lookout } from '../removal/lookout.ts';
import { IN_USE, markIdle } from './idle.ts';
import { FENCE_PATH, type Parts } from './parts.ts';
import { backupPatch, entriesInBackup } from './rules/copies.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

const POLL_MS = 2000;
/** A right that is missing seldom comes back soon, and each try is a line in the cluster's audit log. */
const STUCK_POLL_MS = 10_000;
/** No pod can be fenced until the Fence is back, so a read that hangs is not waited for. */
const READ = { timeoutMs: 2000 };

/** Entries are never recomputed from pods: they are the only record of who has been fenced. */
export class Keeper {
  readonly #parts: Parts;
  readonly #lookout: Lookout;
  /** When the last look for each pod failed. */
  readonly #failedAt = new Map<string, number>();
  #lastSeen: Fence | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#lookout = new Lookout(parts.api);
    parts.cache.on('fence', () => (this.#lastSeen = parts.cache.fence ?? this.#lastSeen));
  }

  /** How many entries stay because their pods cannot be looked for. */
  get stuck(): number {
    return this.#failedAt.size;
  }

  async reconcile(): Promise<number | undefined> {
    const { api, cache } = this.#parts;
    if (!cache.fence) {
      await createFence(this.#parts, this.#lastSeen);
      return POLL_MS;
    }
    const entries = new Map(Object.entries(cache.fence.pods ?? {}));
    await markIdle(this.#parts, FENCE_PATH, cache.fence, entries.size === 0);
    this.#lookout.forgetAllBut([...entries.keys()]);
    for (const uid of this.#failedAt.keys()) if (!entries.has(uid)) this.#failedAt.delete(uid);
    const gone: string[] = [];
    // One at a time, to leave the connections to handoffs.
    for (const [uid, entry] of entries) if (await this.#isGone(uid, entry)) gone.push(uid);

    if (gone.length > 0)
      await api.patch(FENCE_PATH, { pods: Object.fromEntries(gone.map((uid) => [uid, null])) });
    return entries.size > 0 ? POLL_MS : undefined;
  }

  /** A failed read holds up only this entry, and is logged once. */
  async #isGone(uid: string, { namespace, name }: FenceEntry): Promise<boolean> {
    const { cache, config, log } = this.#parts;
    const known = cache.pods.get(uid);
    if (known && known.goneAt === undefined) {
      this.#failedAt.delete(uid);
      return false;
    }
    if (monotonicNow() - (this.#failedAt.get(uid) ?? -Infinity) < STUCK_POLL_MS) return false;
    try {
      if (!namespace || !name) throw new Error('the entry names no pod');
      if (!watches(config, namespace)) throw new Error('its namespace is not in namespaces');
      const found = await this.#lookout.find(uid, { namespace, name });
      this.#failedAt.delete(uid);
      return found === 'gone';
    } catch (error) {
      const line = { uid, namespace, name, cause: (error as Error).message };
      if (!this.#failedAt.has(uid)) log.warn(line, 'cannot tell whether a fenced pod is gone');
      this.#failedAt.set(uid, monotonicNow());
      return false;
    }
  }
}

/** Keeps the annotations of the install's Namespace in step with the Fence. */
export async function reconcileBackup(parts: Parts): Promise<undefined> {
  const { api, cache } = parts;
  if (!cache.installNamespace) return;
  const { name, resourceVersion, annotations: current = {} } = cache.installNamespace.metadata;
  const patchFor = (fence: Fence | undefined): object | undefined =>
    fence && backupPatch(fence, current, (key) => cache.locks.lease(key));
  const path = pathOf(NAMESPACES, { name });
  if (!patchFor(cache.fence)) {
    // Without the policy the label would only be left behind.
    const isIdle = cache.backupInPlace && !Object.keys(current).some((key) => key.startsWith(BACKUP_PREFIX));
    await markIdle(parts, path, cache.installNamespace, isIdle);
    return;
  }

  // The Fence is read after the version that guards the write, so a replica that lags cannot drop a newer copy.
  const annotations = patchFor(await api.get<Fence>(FENCE_PATH));
  if (!annotations) return;
  // After a conflict, the watch brings the newer Namespace and with it another round.
  const patch = { metadata: { resourceVersion, labels: IN_USE, annotations } };
  await unless([409], api.patch(path, patch));
}

/**
 * Creates the Fence with the entries of the deleted one, from the backup and from this replica's last copy. They go
 * into the create itself, because the backup follows the Fence and an empty Fence would erase it.
 */
async function createFence(parts: Parts, lastSeen: Fence | undefined): Promise<void> {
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

async function readInstallNamespace(parts: Parts): Promise<Stored | undefined> {
  const { api, cache, installNamespace: name } = parts;
  if (name === undefined) return undefined;
  return api.get<Stored>(pathOf(NAMESPACES, { name }), READ).catch(() => cache.installNamespace);
}

/** A copy can be forged, so a pod that is seen not to be deleted is not fenced again. In doubt the entry is kept. */
async function isHealthy({ api }: Parts, uid: string, { namespace, name }: FenceEntry): Promise<boolean> {
  if (!namespace || !name) return false;
  const pod = await api.get<Pod>(pathOf(PODS, { namespace, name }), READ).catch(() => undefined);
  return pod?.metadata.uid === uid && !isDeleting(pod);
}
