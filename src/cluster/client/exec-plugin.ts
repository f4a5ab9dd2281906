/**
 * @kubernetes/client-node 2.0.2 runs a kubeconfig's credential plugin. Left to itself, it would set no
 * KUBERNETES_EXEC_INFO, hide a login prompt, start a process for each waiting call, and call anonymously if the
 * plugin or an auth provider gave nothing.
 */
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { Cluster, KubeConfig } from '@kubernetes/client-node';
import type { Credential } from './transport.ts';

interface Exec {
  apiVersion?: string;
  command?: string;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export interface Credentials {
  /** For the next call. */
  get: () => Promise<Credential>;
  /** Makes the next call run the plugin again. */
  forget: () => void;
}

/** `extension` is what the cluster's entry holds for a plugin. */
export function adaptPlugin(config: KubeConfig, extension: unknown): Credentials {
  const { exec, authProvider } = config.getCurrentUser() as { exec?: Exec; authProvider?: { name?: string } };
  if (exec) {
    const cluster = exec.provideClusterInfo
      ? describe(config.getCurrentCluster() as Cluster, extension)
      : undefined;
    // The library has no public way to say how a plugin is started.
    Object.assign(config['execAuth'], { execFn: starterOf(exec, cluster) });
  }
  const source = exec
    ? `credential plugin ${exec.command ?? ''}`
    : `auth provider ${authProvider?.name ?? ''}`;
  // Setting the policy is the library's way to drop what a plugin gave.
  const forget = (): void => config.setExecCredentialPluginPolicy(undefined);

  async function ask(): Promise<Credential> {
    const credential: Credential = {};
    try {
      await config.applyToHTTPSOptions(credential);
    } catch (error) {
      forget();
      throw exec ? explain(error as Error, source, exec) : error;
    }
    if (!(exec ?? authProvider) || credential.headers?.Authorization || (credential.cert && credential.key)) {
      return credential;
    }
    forget();
    throw new Error(`the ${source} gave neither a token nor a certificate`);
  }
  let asking: Promise<Credential> | undefined;
  return { get: () => (asking ??= ask().finally(() => (asking = undefined))), forget };
}

function starterOf({ apiVersion, interactiveMode }: Exec, cluster: object | undefined) {
  const interactive = interactiveMode !== 'Never' && isatty(0);
  const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { interactive, cluster } });
  return (command: string, args: string[] | null, { env = process.env }: SpawnOptions): ChildProcess => {
    const child = spawn(command, args ?? [], {
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'pipe'],
      env: { ...env, KUBERNETES_EXEC_INFO: info },
    });
    child.stderr.pipe(process.stderr);
    return child;
  };
}

function describe(cluster: Cluster, extension: unknown): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': cluster.caFile ? readFileSync(cluster.caFile, 'base64') : cluster.caData,
    'proxy-url': cluster.proxyUrl,
    config: extension ?? null,
  };
}

/** The library's error may quote the plugin's output, which holds a secret. What it wrote to stderr is shown already. */
function explain(error: NodeJS.ErrnoException, source: string, { installHint = '' }: Exec): Error {
  if (error.syscall?.startsWith('spawn')) {
    return new Error(
      `the ${source} cannot be started (${error.code ?? ''}). ${installHint}`.replace(/\s+/g, ' ').trim(),
    );
  }
  // This is about a certificate's file, not about the plugin.
  if (error.syscall) return error;
  return new Error(`the ${source} failed, or printed no ExecCredential in JSON`);
}
