import type { Api, CallOptions } from '../../../cluster/client/api.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';

/** Reads the cluster for a user who may lack rights, and notes what could not be read. */
export class Reader {
  readonly api: Api;
  readonly notes = new Set<string>();
  /** The resourceVersion of the first list of each resource, from which a watch misses nothing. */
  readonly versions = new Map<string, string>();

  constructor(api: Api) {
    this.api = api;
  }

  /** Lists page by page, and keeps only what `pick` returns: all pods of a large cluster would not fit in memory. */
  async list<T>(path: string, pick: (item: never) => T | undefined, options?: CallOptions): Promise<T[]> {
    const kept: T[] = [];
    const resource = path.slice(path.lastIndexOf('/') + 1);
    for await (const { items, metadata } of this.api.pages<never>(path, options)) {
      if (!this.versions.has(resource)) this.versions.set(resource, metadata.resourceVersion);
      kept.push(...(items ?? []).map(pick).filter((item) => item !== undefined));
    }
    return kept;
  }

  /** Undefined if the user may not do this. The note then says what follows from that. */
  optional<T>(call: Promise<T>, note: string): Promise<T | undefined> {
    return call.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      this.notes.add(note);
      return undefined;
    });
  }
}

/** Wraps a list that `status` cannot do without, so that a 403 becomes an error which says what to do. */
export function required<T>(what: string, namespace: string | undefined, list: Promise<T>): Promise<T> {
  return list.catch((cause: unknown) => {
    if (!hasStatus(cause, 403)) throw cause;
    const where = namespace === undefined ? 'all namespaces' : `the namespace ${namespace}`;
    throw new Error(`you may not list ${what} in ${where}: pass -n with a namespace where you may`, {
      cause,
    });
  });
}
