/**
 * Calls the API server with plain JSON. The generated methods of @kubernetes/client-node 2.0.2 drop the fields that
 * their models lack, turn timestamps into Dates, set no deadline and do not retry a 429. Its `Watch` swallows a line
 * that it cannot parse and any error that a handler throws, so a cache could miss a change and never know.
 */
import { once } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, type Backoff, hasStatus, pauseAfter, unless } from './errors.ts';
import { type ClientConfig, type Credential, type Query, type Request, Transport } from './transport.ts';

export type { Query };

export interface CallOptions {
  query?: Query;
  headers?: OutgoingHttpHeaders;
  /** The time limit for the whole call, with its retries. */
  timeoutMs?: number;
  beforeBody?: Request['beforeBody'];
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  /** Kubernetes 1.30 leaves it out of an empty list of admission policies. */
  items?: T[] | null;
}

export interface WatchEvent<T> {
  type: string;
  object: T;
}

/** Lists objects without their contents, such as a ConfigMap's data. */
export const METADATA_ONLY = { Accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

const TIMEOUT_MS = 10_000;
const PAGE_SIZE = 250;
const WHEN_BUSY: Backoff = { firstMs: 250, longestMs: 4000 };

/** A watch that is silent for this long counts as broken. The server is asked to end a healthy one sooner. */
const SILENCE_MS = 30_000;
const WATCH_SECONDS = '25';

export class Api {
  readonly config: ClientConfig;
  readonly #transport: Transport;
  #checkRead: ((path: string) => void) | undefined;

  constructor(config: ClientConfig, transport = new Transport(config)) {
    this.config = config;
    this.#transport = transport;
  }

  /** An Api on the same connections, whose reads fail if `check` throws once the answer is in. */
  withReadCheck(check: (path: string) => void): Api {
    const api = new Api(this.config, this.#transport);
    api.#checkRead = check;
    return api;
  }

  /** An Api on connections of its own, to the one server at this host:port or else to the usual address. */
  at(address?: string): Api {
    return new Api(this.config, new Transport(this.config, address));
  }

  /** Undefined if there is no such object. */
  get<T>(path: string, options?: CallOptions): Promise<T | undefined> {
    return unless([404], this.call<T>('GET', path, undefined, options));
  }

  async *pages<T>(path: string, options: CallOptions = {}): AsyncGenerator<Page<T>> {
    let next: string | undefined;
    do {
      const query = { ...options.query, limit: String(PAGE_SIZE), continue: next };
      const page = await this.call<Page<T>>('GET', path, undefined, { ...options, query });
      yield page;
      next = page.metadata.continue;
    } while (next);
  }

  async list<T>(path: string, options?: CallOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(path, options)) items.push(...(page.items ?? []));
    return items;
  }

  create<T>(path: string, object: object, options?: CallOptions): Promise<T> {
    return this.call('POST', path, object, options);
  }

  /** A JSON merge patch. It is conditional if it holds `metadata.resourceVersion`. */
  patch<T>(path: string, patch: object, options: CallOptions = {}): Promise<T> {
    const headers = { 'Content-Type': 'application/merge-patch+json', ...options.headers };
    return this.call('PATCH', path, patch, { ...options, headers });
  }

  async call<T>(method: string, path: string, body?: object, options: CallOptions = {}): Promise<T> {
    const answer = await this.#call<T>(method, path, body, options);
    if (method === 'GET') this.#checkRead?.(path);
    return answer;
  }

  /** A 429 means that nothing was done, so any call is tried again, for as long as its time allows. */
  async #call<T>(method: string, path: string, body: object | undefined, options: CallOptions): Promise<T> {
    const { query, headers, timeoutMs, beforeBody } = options;
    // A credential plugin may wait for a person to log in, so the default time limit starts after it has answered.
    const ready = timeoutMs === undefined ? await this.#transport.credential() : undefined;
    const budget = Math.max(0, Math.ceil(timeoutMs ?? TIMEOUT_MS));
    const [signal, deadline] = [AbortSignal.timeout(budget), performance.now() + budget];
    const credential = ready ?? (await this.#credentialBefore(signal));
    for (let failures = 0; ; failures++) {
      try {
        const response = await this.#open(
          { method, path, query, headers, body, beforeBody, signal },
          credential,
        );
        return JSON.parse(await text(response)) as T;
      } catch (error) {
        const pause = pauseAfter(error, failures, WHEN_BUSY);
        if (!hasStatus(error, 429) || performance.now() + pause >= deadline) throw error;
        await sleep(pause);
      }
    }
  }

  /** Gives a collection's events until the server ends the watch. `onOpen` is called once it has accepted it. */
  async *watch<T>(
    path: string,
    query: Query,
    stop: AbortSignal,
    onOpen: () => void,
  ): AsyncGenerator<WatchEvent<T>> {
    const credential = await this.#credentialBefore(stop);
    const connection = new AbortController();
    const close = (): void => connection.abort();
    const silence = setTimeout(close, SILENCE_MS).unref();
    stop.addEventListener('abort', close);
    try {
      stop.throwIfAborted();
      const request = {
        method: 'GET',
        path,
        query: { ...query, watch: 'true', timeoutSeconds: WATCH_SECONDS },
      };
      const response = await this.#open({ ...request, signal: connection.signal, isWatch: true }, credential);
      onOpen();
      for await (const line of linesOf(response.setEncoding('utf8'))) {
        silence.refresh();
        yield JSON.parse(line) as WatchEvent<T>;
      }
    } finally {
      clearTimeout(silence);
      stop.removeEventListener('abort', close);
    }
  }

  /** Resolves if the path answers with success, whatever its body. */
  async ping(path: string, timeoutMs: number): Promise<void> {
    const signal = AbortSignal.timeout(timeoutMs);
    const credential = await this.#credentialBefore(signal);
    const response = await this.#transport.send({ method: 'GET', path, signal }, credential);
    const status = response.statusCode ?? 0;
    if (status >= 300) {
      // On a new connection a load balancer may choose a server that is ready.
      response.destroy();
      throw new ApiError(status, `GET ${path}: HTTP ${status}`);
    }
    await text(response);
  }

  /** Ends all watches, and the calls that have no connection yet or have waited this long for an answer. */
  reconnect(unansweredMs: number): void {
    this.#transport.reconnect(unansweredMs);
  }

  close(): void {
    this.#transport.close();
  }

  async #credentialBefore(signal: AbortSignal): Promise<Credential> {
    const done = new AbortController();
    const aborted = once(signal, 'abort', { signal: done.signal }).then(() => {
      throw new DOMException('The wait for a credential was aborted', 'AbortError');
    });
    return Promise.race([this.#transport.credential(), aborted]).finally(() => done.abort());
  }

  async #open(request: Request, credential: Credential): Promise<IncomingMessage> {
    const response = await this.#transport.send(request, credential);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const message = messageOf(await text(response)) ?? `${request.method} ${request.path}: HTTP ${status}`;
    throw new ApiError(status, message, retryAfterOf(response));
  }
}

function messageOf(answer: string): string | undefined {
  try {
    return (JSON.parse(answer) as { message?: string }).message;
  } catch {
    return undefined;
  }
}

/** The API server gives seconds. A proxy may give a date. */
function retryAfterOf({ headers }: IncomingMessage): number {
  const value = headers['retry-after'] ?? '0';
  return /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
}

/** Gives the lines of a stream. Unlike node:readline, it drops a last line that a broken connection cut short. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let begun = '';
  for await (const chunk of chunks) {
    const [first = '', ...others] = chunk.split('\n');
    const lines = [begun + first, ...others];
    begun = lines.pop() ?? '';
    for (const line of lines) if (line !== '') yield line;
  }
}
