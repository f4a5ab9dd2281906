/**
 * Turns a kubeconfig's user into a token or certificate, and into impersonation headers. Only auth providers are
 * left to @kubernetes/client-node 2.0.2, which would run a plugin even beside a token, and impersonates no groups.
 */
import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { KubeConfig } from '@kubernetes/client-node';
import type { ClusterEntry, Impersonation, UserEntry } from './kubeconfig.ts';
import { ExecPlugin } from './exec-plugin.ts';

export interface Credential {
  authorization?: string;
  cert?: string;
  key?: string;
  /** To be called if the API server does not accept it. */
  onRefused?(): void;
}

/** Gives the credential for the next call. Files are read each time, since they may be rotated. */
export function credentialSource(config: KubeConfig, cluster: ClusterEntry): () => Promise<Credential> {
  const user: UserEntry | null = config.getCurrentUser();
  if (!user) return () => Promise.resolve({});
  // As in kubectl, a credential in the file wins over a plugin.
  const hasOwn = [user.token, user.username, user.certFile, user.certData].some(Boolean);
  if (user.exec && !hasOwn) return fromPlugin(new ExecPlugin(user.exec, describeToPlugin(cluster)));
  return async () => ({
    authorization: await authorizationOf(config, user),
    cert: readPem(user.certFile, user.certData),
    key: readPem(user.keyFile, user.keyData),
  });
}

function fromPlugin(plugin: ExecPlugin): () => Promise<Credential> {
  return async () => {
    const given = await plugin.credential();
    return {
      authorization: given.token ? `Bearer ${given.token}` : undefined,
      cert: given.clientCertificateData,
      key: given.clientKeyData,
      onRefused: () => plugin.forget(given),
    };
  };
}

async function authorizationOf(config: KubeConfig, user: UserEntry): Promise<string | undefined> {
  if (user.token) return `Bearer ${user.token}`;
  if (user.username)
    return `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  if (!user.authProvider) return undefined;
  // The client refreshes an OIDC token, and rereads the service account token of the pod that we run in.
  const options: { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options.headers.Authorization;
}

function describeToPlugin(cluster: ClusterEntry): object {
  const ca = readPem(cluster.caFile, cluster.caData);
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster.proxyUrl,
    config: cluster.pluginConfig ?? null,
  };
}

export function readPem(file: string | undefined, base64: string | undefined): string | undefined {
  if (file) return readFileSync(file, 'utf8');
  return base64 ? Buffer.from(base64, 'base64').toString() : undefined;
}

/** The names are in lower case. A header with several values is sent once for each. */
export function impersonationHeaders(wanted: Impersonation | undefined): OutgoingHttpHeaders {
  if (!wanted) return {};
  const headers: Record<string, string[]> = {
    'impersonate-user': [wanted.user].filter(Boolean),
    'impersonate-uid': [wanted.uid].filter(Boolean),
    'impersonate-group': wanted.groups,
  };
  if (!wanted.user && (wanted.uid || wanted.groups.length > 0 || Object.keys(wanted.extra).length > 0)) {
    throw new Error("the kubeconfig's as-uid, as-groups and as-user-extra need a user in `as`");
  }
  for (const [key, values] of Object.entries(wanted.extra)) {
    const escaped = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    headers[`impersonate-extra-${escaped.toLowerCase()}`] = values;
  }
  // Node writes a header's characters as Latin-1, and the API server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, values]) =>
      values.length > 0 ? [[name, values.map(asBytes)]] : [],
    ),
  );
}
