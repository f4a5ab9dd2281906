/** A namespace of one's own, recorded from the start and cleaned up at the end. */
import { randomBytes } from 'node:crypto';
import { api, path } from './api.ts';
import type { ElectorOptions } from './elector-manifests.ts';
import { Elector } from './elector.ts';
import { dumpEvidence } from './evidence.ts';
import { History } from './history.ts';
import { until } from './wait.ts';

export interface NamespaceOptions {
  /** A fixed name, for a namespace that the install's values mention. It is emptied at the end, not deleted. */
  namespace?: string;
  labels?: Record<string, string>;
}

export interface Scene extends AsyncDisposable {
  namespace: string;
  history: History;
  /** Creates an electing workload. It does not wait: see `settled`. */
  deploy: (options?: ElectorOptions & { namespace?: string }) => Promise<Elector>;
  /** One more namespace, recorded and cleaned up like the first. */
  addNamespace: (options?: NamespaceOptions) => Promise<string>;
  /** Runs at the end, last first, also after a failure. */
  defer: (undo: () => unknown) => void;
  evidence: () => Promise<string>;
  close: () => Promise<void>;
}

async function empty(namespace: string, resources: string[]): Promise<void> {
  await Promise.all(
    ['deployments', 'statefulsets', 'replicasets'].map((kind) => api.delete(path(kind, namespace))),
  );
  // A short grace period, so that draining leaders do not take the next test's CPU.
  await api.delete(path('pods', namespace), { gracePeriodSeconds: 1 });
  for (const resource of resources) await api.delete(path(resource, namespace));
}

export async function openScene(title: string, first: NamespaceOptions = {}): Promise<Scene> {
  const history = await History.record();
  const cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => history.stop());
  const defer: Scene['defer'] = (undo) => cleanUp.defer(async () => void (await undo()));
  const namespaces: string[] = [];
  const words = title.toLowerCase().match(/[a-z0-9]+/g) ?? [];

  const addNamespace: Scene['addNamespace'] = async ({ namespace: fixed, labels } = {}) => {
    const name = fixed ?? `${words.join('-').slice(0, 24)}-${randomBytes(3).toString('hex')}`;
    await api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    defer(async () => {
      await empty(name, fixed ? ['leases', 'configmaps', 'events'] : []);
      if (!fixed) await api.delete(path('namespaces', '', name));
    });
    namespaces.push(name);
    await history.include(name);
    await until(`the default service account of ${name}`, () =>
      api.find(path('serviceaccounts', name, 'default')),
    );
    return name;
  };

  const close = (): Promise<void> => cleanUp.disposeAsync();
  const namespace = await addNamespace(first).catch(async (error) => {
    history.stop();
    throw error;
  });
  const deploy: Scene['deploy'] = async (options = {}) => {
    const elector = await Elector.create(history, options.namespace ?? namespace, options);
    if (options.kind === 'static') defer(() => elector.remove());
    return elector;
  };
  const evidence = (): Promise<string> => dumpEvidence(history, namespaces);
  return { namespace, history, deploy, addNamespace, defer, evidence, close, [Symbol.asyncDispose]: close };
}
