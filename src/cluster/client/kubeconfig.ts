/**
 * Loads a kubeconfig by kubectl's rules, so that a command reaches the same cluster as the same user.
 * @kubernetes/client-node 2.0.2 parses the entries, but its `loadFromDefault` differs from kubectl: with no file it
 * tries localhost:8080, and in a KUBECONFIG list it lets the last current-context win and fails on a missing file
 * or a repeated name. It also drops `tokenFile`, `as-uid`, `as-groups`, `as-user-extra` and a cluster's extensions.
 */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { type Cluster, KubeConfig, type User } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { z } from 'zod';

export interface Impersonation {
  user: string;
  uid: string;
  groups: string[];
  extra: Record<string, string[]>;
}

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value?: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
}

export interface UserEntry extends Omit<User, 'exec' | 'authProvider'> {
  exec?: ExecConfig | null;
  authProvider?: unknown;
  impersonation?: Impersonation;
}

export interface ClusterEntry extends Cluster {
  /** What the cluster's entry holds for an exec plugin. */
  pluginConfig?: unknown;
  /** Whether this is the cluster that the process runs in, found without a kubeconfig. */
  isOwn?: boolean;
}

const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

/** These schemas name only the fields that the client gets wrong or drops. */
const named = z.looseObject({ name: z.string().nullish() });
const clusterFields = z.looseObject({
  server: z.string().nullish(),
  extensions: z.array(named.extend({ extension: z.unknown().optional() })).nullish(),
});
const userFields = z.looseObject({
  tokenFile: z.string().nullish(),
  exec: z.looseObject({ command: z.string().nullish() }).nullish(),
  as: z.string().nullish(),
  'as-uid': z.string().nullish(),
  'as-groups': z.array(z.string()).nullish(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
});
const document = z.looseObject({
  clusters: z.array(named.extend({ cluster: clusterFields.nullish() })).nullish(),
  users: z.array(named.extend({ user: userFields.nullish() })).nullish(),
});
type UserFields = z.output<typeof userFields>;
type Document = z.output<typeof document>;

/** Reads the given file, or else those of KUBECONFIG or ~/.kube/config, or else the pod's own credentials. */
export function loadKubeconfig(file: string | undefined): KubeConfig {
  if (file) return readKubeconfig(file);
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const paths = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const parts = paths.filter((path) => existsSync(path)).map(readKubeconfig);

  const config = new KubeConfig();
  if (parts.length > 0) {
    // Look-ups take the first entry of a name.
    config.loadFromOptions({
      clusters: parts.flatMap((part) => part.clusters),
      users: parts.flatMap((part) => part.users),
      contexts: parts.flatMap((part) => part.contexts),
      currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
    for (const cluster of config.clusters as ClusterEntry[]) cluster.isOwn = true;
  } else {
    throw new Error(`no kubeconfig at ${paths.join(' or ')}: set KUBECONFIG, or pass --kubeconfig`);
  }
  return config;
}

function readKubeconfig(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const parsed = document.safeParse(parse(readFileSync(path, 'utf8'), { merge: true }) ?? {});
    if (!parsed.success)
      throw new Error(`${parsed.error.issues[0]?.path.join('.') || 'it'} has the wrong type`);
    resolveForClient(parsed.data, dirname(path));
    // An unfinished entry, such as `kubectl config set-cluster` leaves, matters only if it is the one in use.
    config.loadFromString(JSON.stringify(parsed.data), { onInvalidEntry: 'filter' });
    restoreDropped(config, parsed.data);
    keepUnfinished(config, parsed.data);
  } catch (error) {
    // The later lines of a YAML error quote the file, which holds credentials.
    const [cause] = (error as Error).message.split(/:?\n/);
    throw new Error(`cannot read the kubeconfig ${path}: ${cause ?? ''}`, { cause: error });
  }
  config.makePathsAbsolute(dirname(path));
  return config;
}

function resolveForClient({ clusters, users }: Document, folder: string): void {
  for (const { cluster } of clusters ?? []) {
    if (cluster?.server && !cluster.server.includes('://')) cluster.server = `http://${cluster.server}`;
  }
  for (const { user } of users ?? []) if (user) resolvePaths(user, folder);
}

function resolvePaths(user: UserFields, folder: string): void {
  // The client ignores tokenFile, and would call anonymously.
  const tokenFile = user.tokenFile && resolve(folder, user.tokenFile);
  if (tokenFile && existsSync(tokenFile)) user.token = readFileSync(tokenFile, 'utf8').trim();
  // A bare name is looked up on the PATH.
  const { exec } = user;
  if (exec?.command && basename(exec.command) !== exec.command) exec.command = resolve(folder, exec.command);
}

function restoreDropped(config: KubeConfig, { clusters, users }: Document): void {
  for (const entry of config.clusters as ClusterEntry[]) {
    const extensions = clusters?.find(({ name }) => name === entry.name)?.cluster?.extensions;
    entry.pluginConfig = extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension;
  }
  for (const entry of config.users as UserEntry[]) {
    entry.impersonation = impersonationOf(users?.find(({ name }) => name === entry.name)?.user ?? {});
  }
}

/** An unfinished cluster still claims its name, or a later file's server would get this file's credentials. */
function keepUnfinished(config: KubeConfig, { clusters }: Document): void {
  for (const { name } of clusters ?? []) {
    if (name && !config.getCluster(name)) config.clusters.push({ name, server: '', skipTLSVerify: false });
  }
}

function impersonationOf(user: UserFields): Impersonation {
  return {
    user: user.as ?? '',
    uid: user['as-uid'] ?? '',
    groups: user['as-groups'] ?? [],
    extra: user['as-user-extra'] ?? {},
  };
}
