import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { CONTROLLER_MANAGER } from '../core/names.ts';
import { createAgent, trustOf } from './agent.ts';
import { type Credential, credentialSource, impersonationHeaders } from './credentials.ts';
import type { ClusterEntry, UserEntry } from './entries.ts';
import { hostOf } from './proxy.ts';

export type Query = Record<string, string | undefined>;

export interface Request {
  method: string;
  path: string;
  query?: Query;
  headers?: OutgoingHttpHeaders;
  body?: object;
  /** It ends the request, also in the middle of the answer. */
  signal: AbortSignal;
  /** A watch holds its connection, so it must not take one of those that calls wait for. */
  isWatch?: boolean;
}

const MAX_SOCKETS = 32;

/** Sends one request by the kubeconfig's current context. Calls and watches both go through here. */
export class Transport {
  readonly credential: () => Promise<Credential>;
  readonly #cluster: ClusterEntry;
  readonly #impersonation: OutgoingHttpHeaders;
  readonly #agents: { calls: http.Agent; watches: http.Agent };

  /** With `address`, as host:port, it calls that one API server, which must show the certificate of the usual name. */
  constructor(config: KubeConfig, address?: string) {
    const usual = config.getCurrentCluster();
    if (!usual) throw new Error('the kubeconfig names no cluster');
    const tlsServerName = usual.tlsServerName || hostOf(new URL(usual.server));
    const cluster = address ? { ...usual, server: `https://${address}`, tlsServerName } : usual;
    this.#cluster = cluster;
    const user: UserEntry | null = config.getCurrentUser();
    this.#impersonation = impersonationHeaders(user?.impersonation);
    this.#agents = { calls: createAgent(cluster, MAX_SOCKETS), watches: createAgent(cluster, Infinity) };
    // Like kubectl, it sends no credential in the clear.
    const secure = new URL(cluster.server).protocol === 'https:';
    this.credential = secure ? credentialSource(config, cluster) : () => Promise.resolve({});
  }

  /** Resolves when the answer begins, whatever its status. */
  async send(request: Request, credential: Credential): Promise<IncomingMessage> {
    const { method, path, query = {}, body, signal } = request;
    const url = new URL(this.#cluster.server.replace(/\/$/, '') + path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const secure = url.protocol === 'https:';
    const payload = Buffer.from(body ? JSON.stringify(body) : '');
    const outgoing = (secure ? https : http).request(url, {
      ...(secure && { ...trustOf(this.#cluster), cert: credential.cert, key: credential.key }),
      method,
      signal,
      agent: this.#agents[request.isWatch ? 'watches' : 'calls'],
      headers: { ...this.#headers(request.headers ?? {}, credential), 'Content-Length': payload.length },
    });
    // An error after the response began also fails its reader, and must not go unhandled here.
    outgoing.on('error', () => undefined).end(payload);
    // A request that still waits for a connection does not report its own abort.
    const [response] = (await once(outgoing, 'response', { signal })) as [IncomingMessage];
    if (response.statusCode === 401) credential.onRefused?.();
    return response;
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  #headers(own: OutgoingHttpHeaders, { authorization }: Credential): OutgoingHttpHeaders {
    // A call that impersonates someone must not also carry the groups of the kubeconfig's `as`.
    const impersonates = Object.keys(own).some((name) => name.toLowerCase() === 'impersonate-user');
    return {
      ...(authorization && { Authorization: authorization }),
      ...(!impersonates && this.#impersonation),
      'User-Agent': CONTROLLER_MANAGER,
      'Content-Type': 'application/json',
      Accept: 'application/json',
      ...own,
    };
  }
}
