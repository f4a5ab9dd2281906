/** Connections to the API server, direct or through a proxy. */
import { X509Certificate } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { readPem } from './credentials.ts';
import type { ClusterEntry } from './entries.ts';
import { hostOf, proxyFor } from './proxy.ts';

/** Idle sockets are closed early, since a proxy on the way may have dropped them silently. */
const IDLE_MS = 30_000;

export function createAgent(cluster: ClusterEntry, maxSockets: number): http.Agent {
  const server = new URL(cluster.server);
  const agent = routeTo(server, cluster, { keepAlive: true, maxSockets, timeout: IDLE_MS });
  const name = cluster.tlsServerName || hostOf(server);
  // These belong to the agent, since Node may refuse to reuse a connection for a call that brings its own check.
  Object.assign((agent as http.Agent & { options: object }).options, {
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host: string, certificate: PeerCertificate) => checkIdentity(name, certificate),
  });
  return agent;
}

/** Whom to trust. The file is read each time, since a cluster's CA may be rotated. */
export function trustOf(cluster: ClusterEntry): { ca?: string; rejectUnauthorized?: false } {
  return cluster.skipTLSVerify
    ? { rejectUnauthorized: false }
    : { ca: readPem(cluster.caFile, cluster.caData) };
}

function routeTo(server: URL, cluster: ClusterEntry, options: http.AgentOptions): http.Agent {
  const secure = server.protocol === 'https:';
  // A proxy that is injected into every pod is for the way out, and may not reach the cluster's Service.
  const proxy = cluster.isOwn ? undefined : proxyFor(server, cluster.proxyUrl, process.env);
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  // With socks5h the proxy resolves the name, as it does for kubectl. Only it may be able to.
  if (proxy.protocol.startsWith('socks')) {
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), options);
  }
  // kubectl judges an https proxy by the cluster's CA too.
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
