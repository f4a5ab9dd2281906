import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { ClientConfig } from './transport.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/**
 * The cluster that this pod runs in, without @kubernetes/client-node, which takes tens of megabytes to load.
 * It has no proxy: some clusters set HTTPS_PROXY in every pod, and that proxy may not reach the API server's Service.
 */
export function inCluster(env: NodeJS.ProcessEnv, folder = SERVICE_ACCOUNT): ClientConfig {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = env;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const read = (name: string): string => readFileSync(join(folder, name), 'utf8').trim();
  return {
    namespace: existsSync(join(folder, 'namespace')) ? read('namespace') : undefined,
    getCurrentCluster: () => ({ name: 'in-cluster', server, skipTLSVerify: false }),
    // The files are read for each call, since the kubelet rotates them.
    applyToHTTPSOptions(options) {
      Object.assign(options, { ca: read('ca.crt'), headers: { Authorization: `Bearer ${read('token')}` } });
      return Promise.resolve();
    },
  };
}
