/**
 * Picks a kubeconfig's cluster and user by kubectl's rules, and gives them to @kubernetes/client-node, which makes the
 * credentials. Its own loader (2.0.2) could reach another cluster: with no file it tries localhost:8080, and in a
 * list of files it lets the last current-context win.
 */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import type * as Library from '@kubernetes/client-node';
import { parse } from 'yaml';
import { z } from 'zod';
import { adaptPlugin } from './exec-plugin.ts';
import { proxyFor } from './proxy.ts';
import type { ClientConfig, Credential } from './transport.ts';
import { credentialsOf, impersonationOf, userFields } from './user.ts';

const text = z.string().nullish();
const clusterFields = z.looseObject({
  server: text,
  'proxy-url': text,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).nullish(),
});
const contextFields = z.object({ cluster: text, user: text, namespace: text });
const document = z.object({
  'current-context': text,
  contexts: z.array(z.object({ name: text, context: contextFields.nullish() })).nullish(),
  clusters: z.array(z.object({ name: text, cluster: clusterFields.nullish() })).nullish(),
  users: z.array(z.object({ name: text, user: userFields.nullish() })).nullish(),
});
type File = z.output<typeof document> & { folder: string };

export function loadKubeconfig(paths: string[], contextName?: string): ClientConfig {
  const files = paths.map(readFile);
  const context = contextIn(files, contextName);
  const { cluster, folder: clusterFolder } = clusterIn(files, context.cluster ?? '');
  const { user, folder = '' } = firstNamed(files, (file) => file.users, context.user) ?? {};
  const impersonation = impersonationOf(user ?? {});

  // The library is loaded only here, so that a pod with no kubeconfig does not pay for it.
  const library = createRequire(import.meta.url)('@kubernetes/client-node') as typeof Library;
  const config = new library.KubeConfig();
  // Like kubectl, it sends no credential in the clear. The library takes an http server only as an unverified one.
  const isPlain = cluster.server.startsWith('http:');
  config.loadFromString(
    JSON.stringify({
      'current-context': 'chosen',
      contexts: [{ name: 'chosen', context: { cluster: 'chosen', user: 'chosen' } }],
      clusters: [
        { name: 'chosen', cluster: { ...cluster, ...(isPlain && { 'insecure-skip-tls-verify': true }) } },
      ],
      users: [{ name: 'chosen', user: isPlain ? {} : credentialsOf(user ?? {}, folder) }],
    }),
  );
  config.makePathsAbsolute(clusterFolder);
  const extension = cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec');
  const credentials = adaptPlugin(config, extension?.extension);

  return {
    context: context.name,
    namespace: context.namespace ?? undefined,
    getCurrentCluster: () => config.getCurrentCluster(),
    async applyToHTTPSOptions(options: Credential) {
      const credential = await credentials.get();
      Object.assign(options, credential, { headers: { ...credential.headers, ...impersonation } });
    },
    onUnauthorized: credentials.forget,
  };
}

function readFile(path: string): File {
  try {
    const { data, error } = document.safeParse(parse(readFileSync(path, 'utf8'), { merge: true }) ?? {});
    if (error) throw new Error(`${error.issues[0]?.path.join('.') || 'it'} has the wrong type`);
    return { ...data, folder: dirname(resolve(path)) };
  } catch (error) {
    // The later lines of a YAML error quote the file, which holds credentials.
    const [cause] = (error as Error).message.split(/:?\n/);
    throw new Error(`cannot read the kubeconfig ${path}: ${cause ?? ''}`, { cause: error });
  }
}

/** The first entry of a name counts, even an unfinished one. Its paths start from its own file's folder. */
function firstNamed<Entry extends { name?: string | null }>(
  files: File[],
  entriesOf: (file: File) => Entry[] | null | undefined,
  name: string | null | undefined,
): (Entry & { folder: string }) | undefined {
  return files
    .flatMap((file) => (entriesOf(file) ?? []).map((entry) => ({ ...entry, folder: file.folder })))
    .find((entry) => (entry.name ?? '') === (name ?? ''));
}

function contextIn(
  files: File[],
  wanted: string | undefined,
): z.output<typeof contextFields> & { name: string } {
  const name = wanted || files.map((file) => file['current-context']).find(Boolean);
  if (!name) throw new Error('the kubeconfig has no current context: choose one with --context');
  const context = firstNamed(files, (file) => file.contexts, name)?.context;
  if (!context) throw new Error(`the kubeconfig has no context "${name}"`);
  return { ...context, name };
}

function clusterIn(
  files: File[],
  name: string,
): { cluster: z.output<typeof clusterFields> & { server: string }; folder: string } {
  const { cluster, folder = '' } = firstNamed(files, (file) => file.clusters, name) ?? {};
  if (!cluster?.server) throw new Error(`the kubeconfig has no server for the cluster "${name}"`);
  const server = URL.parse(cluster.server.includes('://') ? cluster.server : `http://${cluster.server}`);
  if (!server || !/^https?:$/.test(server.protocol)) {
    throw new Error(`the server of the cluster "${name}" is not an http or https URL`);
  }
  const proxy = proxyFor(server, cluster['proxy-url'] ?? undefined, process.env);
  return { cluster: { ...cluster, server: server.href, 'proxy-url': proxy?.href }, folder };
}
