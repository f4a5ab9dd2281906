import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';

/**
 * kubectl's rules. The client's own differ: with no file it tries localhost:8080, and in a KUBECONFIG list
 * it lets the last current-context win and fails on a missing file or a repeated name.
 */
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
  } else {
    throw new Error(`no kubeconfig at ${paths.join(' or ')}: set KUBECONFIG, or pass --kubeconfig`);
  }
  return config;
}

function readKubeconfig(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const document = (parse(readFileSync(path, 'utf8'), { merge: true }) ?? {}) as {
      users?: { user?: { tokenFile?: string; token?: string } }[] | null;
    };
    for (const { user } of document.users ?? []) {
      // The client ignores tokenFile, and would call anonymously.
      const tokenFile = user?.tokenFile && resolve(dirname(path), user.tokenFile);
      if (tokenFile && existsSync(tokenFile)) user.token = readFileSync(tokenFile, 'utf8').trim();
    }
    config.loadFromString(JSON.stringify(document));
  } catch (error) {
    // The later lines of a YAML error quote the file, which holds credentials.
    const [cause] = (error as Error).message.split(/:?\n/);
    throw new Error(`cannot read the kubeconfig ${path}: ${cause ?? ''}`, { cause: error });
  }
  config.makePathsAbsolute(dirname(path));
  return config;
}
