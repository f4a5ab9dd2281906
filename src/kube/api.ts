import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { CONTROLLER_MANAGER } from '../core/names.ts';
import { ApiError, unless } from './errors.ts';

export type Query = Record<string, string | undefined>;

export interface CallOptions {
  query?: Query;
  headers?: OutgoingHttpHeaders;
  timeoutMs?: number;
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  /** Kubernetes 1.30 leaves it out of an empty list of admission policies. */
  items?: T[] | null;
}

/** Lists objects without their contents, such as a ConfigMap's data. */
export const METADATA_ONLY = { Accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

const TIMEOUT_MS = 10_000;
const PAGE_SIZE = 250;
const MAX_SOCKETS = 32;

/**
 * Raw JSON calls, with the client's credentials. The client's generated methods would drop unknown fields,
 * wait for up to 300 s, and spend a TLS handshake on every call of a handoff.
 */
export class Api {
  readonly config: KubeConfig;
  // Idle sockets are closed early, since a proxy on the way may have dropped them silently.
  readonly #agent = new https.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS, timeout: 30_000 });

  constructor(config: KubeConfig) {
    this.config = config;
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
    const cluster = this.config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig names no cluster');
    const url = new URL(cluster.server.replace(/\/$/, '') + path);
    for (const [key, value] of Object.entries(options.query ?? {})) {
      if (value) url.searchParams.set(key, value);
    }

    const settings: https.RequestOptions = {};
    await this.config.applyToHTTPSOptions(settings);
    const secure = url.protocol === 'https:';
    const payload = body ? JSON.stringify(body) : '';
    const request = (secure ? https : http).request(url, {
      ...settings,
      method,
      agent: secure && !cluster.proxyUrl ? this.#agent : settings.agent,
      signal: AbortSignal.timeout(options.timeoutMs ?? TIMEOUT_MS),
      headers: {
        ...(settings.headers as OutgoingHttpHeaders | undefined),
        'User-Agent': CONTROLLER_MANAGER,
        'Content-Type': 'application/json',
        'Content-Length': Buffer.byteLength(payload),
        Accept: 'application/json',
        ...options.headers,
      },
    });
    // An error after the response began also fails the read below, and must not go unhandled here.
    request.on('error', () => undefined).end(payload);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    const answer = await text(response);
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, messageOf(answer) ?? `${method} ${path}: HTTP ${status}`);
    return JSON.parse(answer) as T;
  }

  close(): void {
    this.#agent.destroy();
  }
}

function messageOf(answer: string): string | undefined {
  try {
    return (JSON.parse(answer) as { message?: string }).message;
  } catch {
    return undefined;
  }
}
