/** KubeRay's operator, from its kustomization. Its work is RayClusters, each of which needs one head pod. */
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { api, kubectl, path } from '../../lab/index.ts';
import { COPY, nameOf, objectsIn, programImage, workNamespace, type Controller } from '../controller.ts';
import { copySource, programLayer, type Module } from '../modules.ts';

const MODULE: Module = {
  path: 'github.com/ray-project/kuberay/ray-operator',
  version: 'v1.5.0',
  sum: 'h1:KCjCQ7PSsvs9Ke+90CZbbs498nuaIJ/JkXk4vd54EVg=',
};

const build = (): Promise<string> => programLayer(MODULE, '.', 'manager');
const clusters = (namespace: string): string => `/apis/ray.io/v1/namespaces/${namespace}/rayclusters`;

export const kuberay: Controller = {
  name: 'kuberay',
  version: MODULE.version,
  lease: 'ray-operator-leader',
  retrySeconds: 2,
  // It submits jobs and applications to each Ray cluster's own server.
  actsOutsideApi: true,
  build,
  async manifests() {
    await programImage('kuberay', MODULE.version, await build(), 'manager');
    await using folder = await mkdtempDisposable(join(tmpdir(), 'kustomize-'));
    await copySource(MODULE, 'config', join(folder.path, 'config'));
    const overlay = {
      namespace: COPY,
      namePrefix: `${COPY}-`,
      resources: ['config/default'],
      images: [{ name: 'quay.io/kuberay/operator', newName: 'lab.test/kuberay', newTag: MODULE.version }],
    };
    await writeFile(join(folder.path, 'kustomization.yaml'), JSON.stringify(overlay));
    const objects = objectsIn(await kubectl(['kustomize', folder.path]));
    const { containers } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
    containers[0].args.push(`--watch-namespace=${workNamespace(COPY)}`);
    return objects;
  },
  work: {
    ask: (namespace, name) =>
      api.create({
        apiVersion: 'ray.io/v1',
        kind: 'RayCluster',
        metadata: { namespace, name },
        spec: {
          headGroupSpec: {
            rayStartParams: {},
            // No scheduler has that name, so the pod never runs.
            template: { spec: { schedulerName: 'none', containers: [{ name: 'head', image: 'none' }] } },
          },
        },
      }),
    async finished(namespace) {
      const reported = (await api.list(clusters(namespace))).filter(({ status }) => status).map(nameOf);
      const heads = await api.list(path('pods', namespace));
      return heads
        .map(({ metadata }) => metadata.labels['ray.io/cluster'])
        .filter((name) => reported.includes(name));
    },
    // The pod's name is generated, so the audit log lacks it. The status is written after the pod is made.
    finishedBy: ({ resource, subresource, name }) =>
      resource === 'rayclusters' && subresource === 'status' && name,
    clear: (namespace) => api.delete(clusters(namespace)),
  },
};
