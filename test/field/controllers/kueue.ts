/** Kueue, from its chart. Its work is Workloads to admit. Its webhook is in the same pod as its leader. */
import { mkdtempDisposable, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { api, type Json } from '../../lab/index.ts';
import { hasCondition, installChart, nameOf, programImage, type Controller } from '../controller.ts';
import { copySource, programLayer, type Module } from '../modules.ts';

const MODULE: Module = {
  path: 'sigs.k8s.io/kueue',
  version: 'v0.17.0',
  sum: 'h1:7hzb38M4eKGzYW+CFv2s1L+swzzacUCHOCXxZmAV90I=',
};
const NAMESPACE = 'kueue-system';
const API = 'kueue.x-k8s.io/v1beta2';

const build = (): Promise<string> => programLayer(MODULE, './cmd/kueue', 'manager');
const workloads = (namespace: string): string => `/apis/${API}/namespaces/${namespace}/workloads`;
const object = (kind: string, metadata: Json, spec: Json): Json => ({
  apiVersion: API,
  kind,
  metadata,
  spec,
});

export const kueue: Controller = {
  name: 'kueue',
  version: MODULE.version,
  namespace: NAMESPACE,
  deployment: 'kueue-controller-manager',
  lease: { namespace: NAMESPACE, name: 'c1f6bfd2.kueue.x-k8s.io' },
  // Each replica keeps the webhook's certificate current.
  unledResources: [
    'secrets',
    'customresourcedefinitions',
    'mutatingwebhookconfigurations',
    'validatingwebhookconfigurations',
  ],
  build,
  async install() {
    await programImage('kueue', MODULE.version, await build(), 'manager');
    await using folder = await mkdtempDisposable(join(tmpdir(), 'chart-'));
    const chart = folder.path;
    await copySource(MODULE, 'charts/kueue', chart);
    // That is an aggregated API, and the lab's API server has no front proxy to reach one.
    await rm(join(chart, 'templates/visibility'), { recursive: true });
    const { managerConfig } = parse(await readFile(join(chart, 'values.yaml'), 'utf8'));
    const config = {
      ...parse(managerConfig.controllerManagerConfigYaml),
      // Otherwise no pod could be made in the whole lab while Kueue is down.
      managedJobsNamespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'work-kueue' } },
    };
    await installChart('kueue', NAMESPACE, chart, {
      controllerManager: {
        featureGates: [{ name: 'VisibilityOnDemand', enabled: false }],
        manager: { image: { repository: 'lab.test/kueue', tag: MODULE.version, pullPolicy: 'IfNotPresent' } },
      },
      managerConfig: { controllerManagerConfigYaml: stringify(config) },
    });
  },
  work: {
    async prepare(namespace) {
      const flavors = [{ name: 'any', resources: [{ name: 'cpu', nominalQuota: 1000 }] }];
      const resourceGroups = [{ coveredResources: ['cpu'], flavors }];
      await api.apply(object('ResourceFlavor', { name: 'any' }, {}));
      await api.apply(object('ClusterQueue', { name: 'all' }, { namespaceSelector: {}, resourceGroups }));
      await api.apply(object('LocalQueue', { namespace, name: 'queue' }, { clusterQueue: 'all' }));
    },
    ask(namespace, name) {
      const containers = [{ name: 'app', image: 'none', resources: { requests: { cpu: '1' } } }];
      const podSets = [
        { name: 'main', count: 1, template: { spec: { restartPolicy: 'Never', containers } } },
      ];
      return api.create(object('Workload', { namespace, name }, { queueName: 'queue', podSets }));
    },
    finished: async (namespace) =>
      (await api.list(workloads(namespace))).filter((each) => hasCondition(each, 'Admitted')).map(nameOf),
    finishedBy: ({ resource, subresource, name }) =>
      resource === 'workloads' && subresource === 'status' && name,
    clear: (namespace) => api.delete(workloads(namespace)),
  },
};
