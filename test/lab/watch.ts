import { createInterface } from 'node:readline';
import { api, open } from './api.ts';
import type { Json } from './settings.ts';
import { sleep } from './wait.ts';

export type ChangeType = 'ADDED' | 'MODIFIED' | 'DELETED';

export interface Watcher {
  onChange: (type: ChangeType, object: Json) => void;
  /** The server no longer had the changes since the last one. A fresh list follows. */
  onGap?: () => void;
  signal: AbortSignal;
}

const RETRY_MS = 300;

/**
 * Lists a collection, then follows it until the signal, across restarts of the API server.
 * It resolves after the first try at a list, even a failed one: the kind may not be installed yet.
 */
export async function watch(url: string, { onChange, onGap, signal }: Watcher): Promise<void> {
  const known = new Map<string, Json>();
  let version: string | undefined;

  const report = (type: ChangeType, object: Json): void => {
    if (type === 'DELETED') known.delete(object.metadata.uid);
    else known.set(object.metadata.uid, object);
    onChange(type, object);
  };

  async function list(): Promise<void> {
    const { items, metadata } = await api.get(url);
    const listed = new Set(items.map((item: Json) => item.metadata.uid));
    for (const [uid, object] of known) if (!listed.has(uid)) report('DELETED', object);
    for (const item of items) {
      const before = known.get(item.metadata.uid)?.metadata.resourceVersion;
      if (before !== item.metadata.resourceVersion) report(before ? 'MODIFIED' : 'ADDED', item);
    }
    version = metadata.resourceVersion;
  }

  async function follow(): Promise<void> {
    if (!version) await list();
    const query = `watch=true&allowWatchBookmarks=true&resourceVersion=${version}`;
    const input = await open('GET', `${url}${url.includes('?') ? '&' : '?'}${query}`, { signal });
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') {
        if (object.code !== 410) continue;
        version = undefined;
        onGap?.();
      } else {
        version = object.metadata.resourceVersion;
        if (type !== 'BOOKMARK') report(type, object);
      }
    }
  }

  await list().catch(() => {});
  void (async () => {
    while (!signal.aborted) {
      await follow().catch(() => {});
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  })();
}
