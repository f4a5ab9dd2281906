/** Stakater's Reloader, from its chart. Its work is to restart a Deployment whose ConfigMap has changed. */
import { join } from 'node:path';
import { api, path } from '../../lab/index.ts';
import { COPY, nameOf, programImage, renderChart, workNamespace, type Controller } from '../controller.ts';
import { programLayer, sourceOf, type Module } from '../modules.ts';

const MODULE: Module = {
  path: 'github.com/stakater/Reloader',
  version: 'v1.4.22',
  sum: 'h1:G5bghhnESM8kHbjp9OOkcOjkfNUpKfSyTVNybBF9KhA=',
  // It asks for a later patch release of Go than environment.yml may give.
  modEdits: ['-go=1.26.0'],
};
const NAME = 'reloader';

const build = (): Promise<string> => programLayer(MODULE, '.', NAME);

export const reloader: Controller = {
  name: NAME,
  version: MODULE.version,
  lease: 'stakater-reloader-lock',
  retrySeconds: 2,
  // Each replica describes itself in a ConfigMap when it starts.
  unledResources: ['configmaps'],
  missesChanges: true,
  build,
  async manifests() {
    await programImage(NAME, MODULE.version, await build());
    return renderChart(COPY, join(await sourceOf(MODULE), 'deployments/kubernetes/chart/reloader'), {
      image: { repository: `lab.test/${NAME}`, tag: MODULE.version },
      // Without enableHA it has no election.
      reloader: { enableHA: true, watchGlobally: false, namespaces: [workNamespace(COPY)] },
    });
  },
  work: {
    async ask(namespace, name) {
      const labels = { piece: name };
      await api.apply({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { namespace, name, annotations: { 'configmap.reloader.stakater.com/reload': name } },
        spec: {
          replicas: 0,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'none' }] } },
        },
      });
      for (const setting of ['old', 'new'])
        await api.apply({
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { namespace, name, labels },
          data: { setting },
        });
    },
    // It restarts a Deployment by adding a variable.
    finished: async (namespace) =>
      (await api.list(path('deployments', namespace)))
        .filter(({ spec }) => spec.template.spec.containers[0].env)
        .map(nameOf),
    finishedBy: ({ resource, name }) => resource === 'deployments' && name,
    async clear(namespace) {
      await api.delete(path('deployments', namespace));
      await api.delete(`${path('configmaps', namespace)}?labelSelector=piece`);
    },
  },
};
