/**
 * Keeps connections to the API server open, directly or through a proxy. @kubernetes/client-node 2.0.2 makes a new
 * connection pool for each request, so every call of a handover would pay for a TLS handshake. The agent that it
 * offers for other uses keeps no connection open, and goes on using the first certificates that it saw.
 */
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import type { Cluster, KubeConfig } from '@kubernetes/client-node';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { CONTROLLER_MANAGER } from '../../model/names.ts';
import { monotonicNow } from './clock.ts';
import { hostOf } from './proxy.ts';

/** Whom a request trusts, and who it says that it is. */
export type Credential = Pick<https.RequestOptions, 'ca' | 'rejectUnauthorized' | 'cert' | 'key' | 'auth'> & {
  headers?: OutgoingHttpHeaders;
};

/** What a connection needs of the library's KubeConfig. A pod gives the same without the library. */
export interface ClientConfig extends Pick<KubeConfig, 'getCurrentCluster'> {
  applyToHTTPSOptions(options: Credential): Promise<void>;
  /** The name of the kubeconfig's context. A pod's own account has none. */
  context?: string;
  namespace?: string;
  /** Called when the API server has refused a credential. */
  onUnauthorized?(): void;
}

export type Query = Record<string, string | undefined>;

export interface Request {
  method: string;
  path: string;
  query?: Query;
  headers?: OutgoingHttpHeaders;
  body?: object;
  /** Called once the server has authorised the request and asks for the body, which is sent when this resolves. */
  beforeBody?: () => Promise<unknown>;
  /** Aborting it ends the request, even in the middle of the response. */
  signal: AbortSignal;
  /** A watch holds its connection for long, so watches have their own pool and never make a call wait. */
  isWatch?: boolean;
}

const MAX_SOCKETS = 32;

/** Idle sockets are closed early, since a proxy on the way may have dropped them silently. */
const IDLE_MS = 30_000;

/** Sends one request. Calls and watches both go through here. */
export class Transport {
  readonly #config: ClientConfig;
  readonly #cluster: Cluster;
  readonly #agents: { calls?: http.Agent; watches?: http.Agent } = {};
  /** When each request that has no answer yet was made. */
  readonly #unanswered = new Map<http.ClientRequest, number>();

  /** With `address` (host:port) it calls that one API server, and checks its certificate for the kubeconfig's name. */
  constructor(config: ClientConfig, address?: string) {
    const usual = config.getCurrentCluster();
    if (!usual) throw new Error('the kubeconfig names no cluster');
    const tlsServerName = usual.tlsServerName || hostOf(new URL(usual.server));
    this.#config = config;
    this.#cluster = address ? { ...usual, server: `https://${address}`, tlsServerName } : usual;
  }

  /** The credential for the next request. */
  async credential(): Promise<Credential> {
    const options: Credential = {};
    await this.#config.applyToHTTPSOptions(options);
    const { ca, rejectUnauthorized = true, cert, key, auth, headers } = options;
    return { ca, rejectUnauthorized, cert, key, auth, headers };
  }

  /** Resolves when the answer begins, whatever its status. */
  async send(request: Request, credential: Credential): Promise<IncomingMessage> {
    const { method, path, query = {}, body, beforeBody, signal } = request;
    const url = new URL(this.#cluster.server.replace(/\/$/, '') + path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const payload = Buffer.from(body ? JSON.stringify(body) : '');
    const [pool, maxSockets] = request.isWatch
      ? (['watches', Infinity] as const)
      : (['calls', MAX_SOCKETS] as const);
    const outgoing = (url.protocol === 'https:' ? https : http).request(url, {
      ...credential,
      method,
      signal,
      agent: (this.#agents[pool] ??= createAgent(this.#cluster, maxSockets, credential)),
      headers: {
        ...headersOf(request.headers ?? {}, credential),
        ...(beforeBody && { Expect: '100-continue' }),
        'Content-Length': payload.length,
      },
    });
    // An error after the response began also fails its reader, and must not go unhandled here.
    outgoing.on('error', () => undefined);
    if (beforeBody) outgoing.once('continue', () => void beforeBody().then(() => outgoing.end(payload)));
    else outgoing.end(payload);
    this.#unanswered.set(outgoing, monotonicNow());
    // A request that still waits for a connection does not report its own abort.
    const answered = once(outgoing, 'response', { signal }).finally(() => this.#unanswered.delete(outgoing));
    const [response] = (await answered) as [IncomingMessage];
    if (response.statusCode === 401) this.#config.onUnauthorized?.();
    return response;
  }

  /** After an outage a connection may be dead without a sign, and one that is being made retries only seconds later. */
  reconnect(unansweredMs: number): void {
    const { calls, watches } = this.#agents;
    watches?.destroy();
    for (const idle of Object.values(calls?.freeSockets ?? {}).flat()) idle?.destroy();
    for (const [outgoing, since] of this.#unanswered) {
      const isStuck = outgoing.socket?.connecting || monotonicNow() - since > unansweredMs;
      if (isStuck) outgoing.destroy(new Error('no answer came during an outage'));
    }
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }
}

function headersOf(own: OutgoingHttpHeaders, { headers = {} }: Credential): OutgoingHttpHeaders {
  // A call that impersonates someone must not also carry the groups of the kubeconfig's `as`.
  const isImpersonation = (name: string): boolean => /^impersonate-/i.test(name);
  const impersonates = Object.keys(own).some(isImpersonation);
  return {
    ...Object.fromEntries(
      Object.entries(headers).filter(([name]) => !(impersonates && isImpersonation(name))),
    ),
    'User-Agent': CONTROLLER_MANAGER,
    'Content-Type': 'application/json',
    Accept: 'application/json',
    ...own,
  };
}

function createAgent(cluster: Cluster, maxSockets: number, credential: Credential): http.Agent {
  const server = new URL(cluster.server);
  const agent = routeTo(cluster, { keepAlive: true, maxSockets, timeout: IDLE_MS }, credential);
  const name = cluster.tlsServerName || hostOf(server);
  // These are set on the agent, because Node may not reuse a connection for a request with its own identity check.
  Object.assign((agent as http.Agent & { options: object }).options, {
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host: string, certificate: PeerCertificate) => checkIdentity(name, certificate),
  });
  return agent;
}

function routeTo(
  { server, proxyUrl }: Cluster,
  options: http.AgentOptions,
  { ca, rejectUnauthorized }: Credential,
): http.Agent {
  if (!proxyUrl) return server.startsWith('https:') ? new https.Agent(options) : new http.Agent(options);
  // With socks5h the proxy resolves the name, as it does for kubectl. The name may be unknown on this side.
  if (proxyUrl.startsWith('socks'))
    return new SocksProxyAgent(proxyUrl.replace(/^socks5:/, 'socks5h:'), options);
  // kubectl checks an https proxy's certificate against the cluster's CA too.
  return new HttpsProxyAgent(proxyUrl, { ...options, ca, rejectUnauthorized });
}

/** Node's own check matches no IPv6 address in some releases, among them 22.23, 24.17 and 24.18. */
function checkIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  return new Error(
    `the server's certificate is not for ${name}, but for ${certificate.subjectaltname ?? 'no name'}`,
  );
}
