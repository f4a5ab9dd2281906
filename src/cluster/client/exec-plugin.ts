/**
 * Runs a kubeconfig's credential plugin as kubectl does. The runner of @kubernetes/client-node 2.0.2 sets no
 * KUBERNETES_EXEC_INFO, hides a plugin's login prompt, starts one process for each call that is waiting, and goes
 * on using a credential that the API server has refused.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { z } from 'zod';
import type { ExecConfig } from './kubeconfig.ts';

const VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];

const output = z.object({
  apiVersion: z.string(),
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

export type PluginCredential = z.output<typeof output>['status'];

export class ExecPlugin {
  readonly #config: ExecConfig;
  readonly #cluster: object;
  #credential: PluginCredential | undefined;
  #running: Promise<PluginCredential> | undefined;

  /** The plugin is given `cluster` if its entry sets `provideClusterInfo`. */
  constructor(config: ExecConfig, cluster: object) {
    this.#config = config;
    this.#cluster = cluster;
  }

  async credential(): Promise<PluginCredential> {
    const known = this.#credential;
    if (known && (!known.expirationTimestamp || Date.parse(known.expirationTimestamp) > Date.now())) {
      return known;
    }
    this.#running ??= this.#run()
      .then((credential) => (this.#credential = credential))
      .catch((cause: unknown) => {
        const message = `the credential plugin ${this.#config.command ?? ''} ${(cause as Error).message}`;
        throw new Error(message, { cause });
      })
      .finally(() => (this.#running = undefined));
    return this.#running;
  }

  /** Drops a credential that the API server refused, so that the next call runs the plugin again. */
  forget(credential: PluginCredential): void {
    if (this.#credential === credential) this.#credential = undefined;
  }

  async #run(): Promise<PluginCredential> {
    const { apiVersion = '', command, args, env, provideClusterInfo, installHint } = this.#config;
    if (!command) throw new Error('has no command');
    if (!VERSIONS.includes(apiVersion)) throw new Error(`needs an apiVersion of ${VERSIONS.join(' or ')}`);
    const interactive = mayPrompt(this.#config);
    const spec = { interactive, cluster: provideClusterInfo ? this.#cluster : undefined };
    const child = spawn(command, args ?? [], {
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
    });
    const [printed] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
      (cause: unknown) => {
        const hint = installHint ? `. ${installHint.trim().replace(/\s+/g, ' ')}` : '';
        throw new Error(`cannot be started (${(cause as NodeJS.ErrnoException).code ?? ''})${hint}`, {
          cause,
        });
      },
    );
    if (child.exitCode !== 0)
      throw new Error(`ended with ${child.signalCode ?? `status ${child.exitCode ?? ''}`}`);
    return readCredential(printed, apiVersion);
  }
}

function mayPrompt({ interactiveMode }: ExecConfig): boolean {
  if (interactiveMode === 'Always' && !isatty(0)) throw new Error('needs a terminal on standard input');
  return interactiveMode !== 'Never' && isatty(0);
}

/** No error quotes the output, which holds a secret. */
function readCredential(printed: string, wanted: string): PluginCredential {
  let parsed;
  try {
    parsed = output.parse(JSON.parse(printed));
  } catch {
    throw new Error('printed no ExecCredential in JSON');
  }
  const { apiVersion, status } = parsed;
  if (apiVersion !== wanted)
    throw new Error(`answered in ${apiVersion}, and the kubeconfig asks for ${wanted}`);
  if (!status.clientCertificateData !== !status.clientKeyData) {
    throw new Error('gave only one of a certificate and its key');
  }
  if (!status.token && !status.clientKeyData) throw new Error('gave neither a token nor a certificate');
  return status;
}
