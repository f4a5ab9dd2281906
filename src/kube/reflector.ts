import { setTimeout as sleep } from 'node:timers/promises';
import { Watch } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { Stored } from '../core/objects.ts';
import type { Api, CallOptions, Query } from './api.ts';
import { pathOf, type Resource } from './paths.ts';

/** The client gives up on a watch that is silent for 30 s, so the server is asked to end it before that. */
const WATCH_SECONDS = '25';
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;

export interface Source<Raw, T> {
  resource: Resource;
  namespace?: string;
  /** For the list and the watch alike. */
  selectors?: Query;
  listHeaders?: CallOptions['headers'];
  /** What to keep of an object. Undefined drops it. */
  project(raw: Raw): T | undefined;
  /** `last` is the final state that a delete event carries. It must not block. */
  onChange(before: T | undefined, after: T | undefined, last?: T): void;
}

/**
 * Keeps a copy of a collection, by UID, through any error. The client's informer stops for good on most
 * errors, keys by name, and gives listed and watched objects different shapes.
 */
export class Reflector<Raw extends Stored, T> {
  readonly items = new Map<string, T>();
  /** Resolves after the first list that succeeded. */
  readonly synced: Promise<void>;
  /** When the API server last showed that the copy is current. */
  heardAt = Date.now();

  readonly #api: Api;
  readonly #source: Source<Raw, T>;
  readonly #log: Logger;
  readonly #path: string;
  #onSynced = (): void => undefined;
  #version: string | undefined;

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

  /** Never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    let pause = FIRST_PAUSE_MS;
    while (!stop.aborted) {
      const started = Date.now();
      try {
        if (this.#version === undefined) await this.#list();
        await this.#watch(stop);
      } catch (error) {
        this.#log.warn({ cause: (error as Error).message }, 'watch failed, and will be retried');
      }
      if (Date.now() - started > LONGEST_PAUSE_MS) {
        pause = FIRST_PAUSE_MS;
      } else {
        await sleep(pause * (0.5 + Math.random() / 2), undefined, { ref: false });
        pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
      }
    }
  }

  async #list(): Promise<void> {
    const { selectors: query, listHeaders: headers } = this.#source;
    const listed = new Map<string, T | undefined>();
    let version;
    for await (const page of this.#api.pages<Raw>(this.#path, { query, headers })) {
      for (const raw of page.items ?? []) listed.set(raw.metadata.uid, this.#project(raw));
      version = page.metadata.resourceVersion;
    }
    // Removals come first, so that an object which was made anew ends up present under its name.
    for (const uid of this.items.keys()) if (!listed.has(uid)) this.#store(uid, undefined);
    for (const [uid, item] of listed) this.#store(uid, item);
    this.#version = version;
    this.heardAt = Date.now();
    this.#onSynced();
  }

  async #watch(stop: AbortSignal): Promise<void> {
    const query = {
      ...this.#source.selectors,
      resourceVersion: this.#version,
      allowWatchBookmarks: true,
      timeoutSeconds: WATCH_SECONDS,
    };
    let open = true as boolean;
    let end: (error?: unknown) => void = () => undefined;
    const ended = new Promise<unknown>((resolve) => (end = resolve));
    const close = (error?: unknown): void => {
      open = false;
      end(error);
    };
    // The client swallows what a callback throws, which would leave the copy wrong for good.
    const onEvent = (type: string, object: Raw): void => {
      try {
        if (open) this.#apply(type, object);
      } catch (error) {
        this.#version = undefined;
        close(error);
      }
    };
    const connection = await new Watch(this.#api.config).watch(this.#path, query, onEvent, close);
    if (open) this.heardAt = Date.now();
    const onStop = (): void => close();
    stop.addEventListener('abort', onStop);
    const error = stop.aborted ? undefined : await ended;
    stop.removeEventListener('abort', onStop);
    connection.abort();
    if (!(error instanceof Error)) return;
    // A refusal may mean that our version is no longer served, whereas a broken connection can resume.
    if ('statusCode' in error) this.#version = undefined;
    throw error;
  }

  #apply(type: string, object: Raw): void {
    if (type === 'ERROR') throw new Error((object as { message?: string }).message);
    const { uid, resourceVersion } = object.metadata;
    if (type === 'DELETED') this.#store(uid, undefined, this.#project(object));
    else if (type !== 'BOOKMARK') this.#store(uid, this.#project(object));
    this.#version = resourceVersion;
    this.heardAt = Date.now();
  }

  /** Anyone can write some of these objects, and one that cannot be read must not stop the watch of all. */
  #project(raw: Raw): T | undefined {
    try {
      return this.#source.project(raw);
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
