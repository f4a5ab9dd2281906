/**
 * Keeps connections to the API server open, directly or through a proxy. @kubernetes/client-node 2.0.2 makes a new
 * connection pool for each request, so every call of a handover would pay for a TLS handshake. The agent that it
 * offers for other uses keeps the first certificates that it saw, and ignores HTTPS_PROXY.
 */
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { CONTROLLER_MANAGER } from '../../model/names.ts';
import { type Credential, credentialSource, impersonationHeaders, readPem } from './credentials.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig.ts';
import { hostOf, proxyFor } from './proxy.ts';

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

/** Sends one request by the kubeconfig's current context. Calls and watches both go through here. */
export class Transport {
  readonly credential: () => Promise<Credential>;
  readonly #cluster: ClusterEntry;
  readonly #impersonation: OutgoingHttpHeaders;
  readonly #agents: { calls: http.Agent; watches: http.Agent };

  /** With `address` (host:port) it calls that one API server, and checks its certificate for the kubeconfig's name. */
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
    const { method, path, query = {}, body, beforeBody, signal } = request;
    const url = new URL(this.#cluster.server.replace(/\/$/, '') + path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const secure = url.protocol === 'https:';
    const payload = Buffer.from(body ? JSON.stringify(body) : '');
    const outgoing = (secure ? https : http).request(url, {
      ...(secure && { ...trustOf(this.#cluster), cert: credential.cert, key: credential.key }),
      method,
      signal,
      agent: this.#agents[request.isWatch ? 'watches' : 'calls'],
      headers: {
        ...this.#headers(request.headers ?? {}, credential),
        ...(beforeBody && { Expect: '100-continue' }),
        'Content-Length': payload.length,
      },
    });
    // An error after the response began also fails its reader, and must not go unhandled here.
    outgoing.on('error', () => undefined);
    if (beforeBody) outgoing.once('continue', () => void beforeBody().then(() => outgoing.end(payload)));
    else outgoing.end(payload);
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

function createAgent(cluster: ClusterEntry, maxSockets: number): http.Agent {
  const server = new URL(cluster.server);
  const agent = routeTo(server, cluster, { keepAlive: true, maxSockets, timeout: IDLE_MS });
  const name = cluster.tlsServerName || hostOf(server);
  // These are set on the agent, because Node may not reuse a connection for a request with its own identity check.
  Object.assign((agent as http.Agent & { options: object }).options, {
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host: string, certificate: PeerCertificate) => checkIdentity(name, certificate),
  });
  return agent;
}

/** The CA file is read for each request, since a cluster's CA may be rotated. */
function trustOf(cluster: ClusterEntry): { ca?: string; rejectUnauthorized?: false } {
  return cluster.skipTLSVerify
    ? { rejectUnauthorized: false }
    : { ca: readPem(cluster.caFile, cluster.caData) };
}

function routeTo(server: URL, cluster: ClusterEntry, options: http.AgentOptions): http.Agent {
  const secure = server.protocol === 'https:';
  // Some clusters set HTTPS_PROXY in every pod. That proxy leads outside, and may not reach the API server's Service.
  const proxy = cluster.isOwn ? undefined : proxyFor(server, cluster.proxyUrl, process.env);
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  // With socks5h the proxy resolves the name, as it does for kubectl. The name may be unknown on this side.
  if (proxy.protocol.startsWith('socks')) {
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), options);
  }
  // kubectl checks an https proxy's certificate against the cluster's CA too.
  return secure
    ? new HttpsProxyAgent(proxy, { ...options, ...trustOf(cluster) })
    : new HttpProxyAgent(proxy, options);
}

/** Node's own check matches no IPv6 address in some releases, among them 22.23, 24.17 and 24.18. */
function checkIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  return new Error(
    `the server's certificate is not for ${name}, but for ${certificate.subjectaltname ?? 'no name'}`,
  );
}
