import type { Api, CallOptions } from '../../kube/api.ts';
import { hasStatus } from '../../kube/errors.ts';

/** Lists page by page, and keeps only what `pick` returns: all pods of a large cluster would not fit in memory. */
export async function collect<Kept>(
  api: Api,
  path: string,
  options: CallOptions,
  pick: (item: never) => Kept | undefined,
): Promise<Kept[]> {
  const kept: Kept[] = [];
  for await (const { items } of api.pages<never>(path, options)) {
    kept.push(...(items ?? []).map(pick).filter((item) => item !== undefined));
  }
  return kept;
}

/** A list without which there is nothing to say. */
export function required<T>(what: string, namespace: string | undefined, list: Promise<T>): Promise<T> {
  return list.catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    const where = namespace === undefined ? 'all namespaces' : `the namespace ${namespace}`;
    throw new Error(`you may not list ${what} in ${where}: pass -n with a namespace where you may`, {
      cause: error,
    });
  });
}

// A call's time limit also runs while it waits for a socket.
const CALLS_AT_ONCE = 16;

export async function inBatches<Item, Result>(
  items: Item[],
  call: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let i = 0; i < items.length; i += CALLS_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(i, i + CALLS_AT_ONCE).map(call))));
  }
  return results;
}
