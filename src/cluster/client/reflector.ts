/**
 * Keeps a copy of a collection, by UID, and retries after any error. The copy may be out of date: `heardAt` says
 * when it was last known to be current.
 *
 * The informer of @kubernetes/client-node 2.0.2 stops on every error but a 410 or a timeout, and does not say how
 * fresh it is. It keeps whole objects, and keys them by name, so a pod that was replaced while the watch was down
 * looks like an update of the old one.
 */
import type { Logger } from 'pino';
import type { Stored } from '../../model/kubernetes.ts';
import type { Api, CallOptions, Query, WatchEvent } from './api.ts';
import { ApiError, type Backoff, hasStatus } from './errors.ts';
import { Failures, outages } from './outages.ts';
import { pathOf, type Resource } from './paths.ts';
import { monotonicNow } from './clock.ts';

/** A server that answers 429 is given longer pauses. It does so for a moment after each start, so they begin short. */
const WHEN_DOWN: Backoff = { firstMs: 100, longestMs: 3000 };
const WHEN_BUSY: Backoff = { firstMs: 250, longestMs: 15_000 };
/** A missing RBAC permission seldom comes back soon, and each try is a line in the cluster's audit log. */
const WHEN_SET_ASIDE: Backoff = { firstMs: 100, longestMs: 10_000 };

/** A watch that stayed open for this long counts as a success, however it ended, and resets the backoff. */
const SOUND_WATCH_MS = 3000;

/** A watch that the server has ended must be open again within this time, or contact counts as broken. */
const REOPEN_MS = 2000;

/** A server that starts or is overloaded gives these. The resourceVersion is still good, and a list would add load. */
const RESUMABLE = [401, 403, 429, 502, 503, 504];
/** Except for this 504, which says that etcd was restored to an earlier state. */
const FROM_THE_FUTURE = /too large resource version/i;

interface Status {
  code?: number;
  message?: string;
  details?: { retryAfterSeconds?: number };
}

export interface Source<Raw, T> {
  resource: Resource;
  namespace?: string;
  /** Label and field selectors, which apply to both the list and the watch. */
  selectors?: Query;
  listHeaders?: CallOptions['headers'];
  /** The warning to log if the watch is forbidden. It should say what stops working. */
  ifForbidden?: string;
  /** What to keep of an object. Undefined drops it. `isLast` says that the object has been deleted. */
  project(raw: Raw, isLast: boolean): T | undefined;
  /** This must not block. `last` is the object's final state, which a delete event carries. */
  onChange(before: T | undefined, after: T | undefined, last?: T): void;
}

export class Reflector<Raw extends Stored, T> {
  readonly items = new Map<string, T>();
  /** Resolves after the first list that succeeded, or once the watch is found to be forbidden. */
  readonly synced: Promise<void>;
  /** When the API server last showed that the copy is current. */
  heardAt = monotonicNow();
  /** True while a watch of one namespace is forbidden, which also happens when that namespace is deleted. */
  setAside = false;

  readonly #api: Api;
  readonly #source: Source<Raw, T>;
  readonly #log: Logger;
  readonly #path: string;
  #onSynced = (): void => undefined;
  #version: string | undefined;
  #watchingSince: number | undefined;
  /** `endedAt` is set from the regular end of one watch until the next is open. */
  #contact: { since: number; endedAt?: number } | undefined;

  constructor(api: Api, source: Source<Raw, T>, log: Logger) {
    this.#api = api;
    this.#source = source;
    this.#path = pathOf(source.resource, { namespace: source.namespace });
    this.#log = log.child({ path: this.#path });
    this.synced = new Promise((resolve) => (this.#onSynced = resolve));
  }

  get resource(): string {
    return this.#source.resource.resource;
  }

  get namespace(): string | undefined {
    return this.#source.namespace;
  }

  /**
   * Since when it has been watching without a break, on the monotonic clock, or undefined while it is not. Any error
   * and any outage is a break. A watch that the server ends, and that opens again at once, is not.
   */
  get unbrokenSince(): number | undefined {
    if (!this.#contact || outages.upSince === undefined) return undefined;
    const { since, endedAt = Infinity } = this.#contact;
    return monotonicNow() - endedAt > REOPEN_MS ? undefined : Math.max(since, outages.upSince);
  }

  /** Lists and watches until `stop` is aborted. It never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    let failures = new Failures();
    while (!stop.aborted) {
      this.#watchingSince = undefined;
      const error = await this.#attempt(stop);
      if (this.#watchedFor() > SOUND_WATCH_MS) failures = new Failures();
      const busy = hasStatus(error, 429);
      if (this.#watchedFor() > SOUND_WATCH_MS && !busy) continue;
      const usual = this.setAside ? WHEN_SET_ASIDE : WHEN_DOWN;
      const pause = failures.pauseAfter(error, busy ? WHEN_BUSY : usual);
      await new Promise<void>((resolve) => outages.pause(pause, resolve));
    }
  }

  /** Lists if need be, and watches once. Gives the error that ended the attempt, if any. */
  async #attempt(stop: AbortSignal): Promise<unknown> {
    try {
      if (this.#version === undefined) await this.#list();
      await this.#watch(stop);
      return undefined;
    } catch (error) {
      this.#contact = undefined;
      if (stop.aborted) return undefined;
      if (needsList(error)) this.#version = undefined;
      if (this.namespace !== undefined && hasStatus(error, 403, 404)) this.#setAside(error);
      else this.#log.warn({ cause: (error as Error).message }, 'watch failed, and will be retried');
      return error;
    }
  }

  #setAside({ message }: ApiError): void {
    const { ifForbidden = 'nothing is freed in this namespace until it may be watched' } = this.#source;
    if (!this.setAside) this.#log.warn({ cause: message }, ifForbidden);
    this.setAside = true;
    // The copy must be current by the time the namespace counts as readable again.
    this.#version = undefined;
    this.#onSynced();
  }

  #watchedFor(): number {
    return this.#watchingSince === undefined ? 0 : monotonicNow() - this.#watchingSince;
  }

  async #list(): Promise<void> {
    const { selectors: query, listHeaders: headers } = this.#source;
    const missing = new Set(this.items.keys());
    const added = new Map<string, T | undefined>();
    let version;
    for await (const page of this.#api.pages<Raw>(this.#path, { query, headers })) {
      for (const raw of page.items ?? []) {
        const { uid } = raw.metadata;
        // Changes are stored page by page, or a large collection would be in memory twice.
        if (missing.delete(uid) || missing.size === 0) this.#store(uid, this.#project(raw));
        else added.set(uid, this.#project(raw));
      }
      version = page.metadata.resourceVersion;
    }
    // Removals come first, so that an object which was made anew ends up present under its name.
    for (const uid of missing) this.#store(uid, undefined);
    for (const [uid, item] of added) this.#store(uid, item);
    this.#version = version;
    this.heardAt = monotonicNow();
    this.#onSynced();
  }

  async #watch(stop: AbortSignal): Promise<void> {
    const query = { ...this.#source.selectors, resourceVersion: this.#version, allowWatchBookmarks: 'true' };
    const onOpen = (): void => {
      this.#watchingSince = this.heardAt = monotonicNow();
      this.#contact = { since: this.unbrokenSince ?? this.heardAt };
      if (this.setAside) this.#log.info('the watch is allowed again');
      this.setAside = false;
    };
    for await (const event of this.#api.watch<Raw>(this.#path, query, stop, onOpen)) this.#apply(event);
    if (this.#contact) this.#contact.endedAt ??= monotonicNow();
  }

  #apply({ type, object }: WatchEvent<Raw>): void {
    if (type === 'ERROR') {
      const { code = 500, message = 'the watch failed', details } = object as Status;
      throw new ApiError(code, message, (details?.retryAfterSeconds ?? 0) * 1000);
    }
    // If a handler throws, the copy may be wrong, and only a list can mend it.
    this.#version = undefined;
    const { uid, resourceVersion } = object.metadata;
    if (type === 'DELETED') this.#store(uid, undefined, this.#project(object, true));
    else if (type !== 'BOOKMARK') this.#store(uid, this.#project(object));
    this.#version = resourceVersion;
    this.heardAt = monotonicNow();
  }

  /** Anyone can write some of these objects, and one that cannot be read must not stop the watch of all. */
  #project(raw: Raw, isLast = false): T | undefined {
    try {
      return this.#source.project(raw, isLast);
    } catch (err) {
      this.#log.error({ err, name: raw.metadata.name }, 'ignoring an object that cannot be read');
      return undefined;
    }
  }

  #store(uid: string, after: T | undefined, last?: T): void {
    const before = this.items.get(uid);
    if (after === undefined) this.items.delete(uid);
    else this.items.set(uid, after);
    if (before !== undefined || after !== undefined) this.#source.onChange(before, after, last);
  }
}

/** A refusal may mean that our resourceVersion is no longer good. A broken connection can resume. */
function needsList(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof SyntaxError;
  return !RESUMABLE.includes(error.status) || FROM_THE_FUTURE.test(error.message);
}

/** What can be used of a Reflector without knowing what it keeps. */
export type AnyReflector = Omit<Reflector<Stored, unknown>, 'items'>;
