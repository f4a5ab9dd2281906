/** Kueue, from its chart. Its work is Workloads to admit. Its webhook is in the same pod as its leader. */
import { mkdtempDisposable, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { api, type Json } from '../../lab/index.ts';
import {
  COPY,
  hasCondition,
  isDefinition,
  nameOf,
  programImage,
  renderChart,
  workNamespace,
  type Controller,
} from '../controller.ts';
import { copySource, programLayer, type Module } from '../modules.ts';

const CONFIG = 'pkg/config/config.go';
const CONVERTED = ['localqueues', 'clusterqueues', 'workloads', 'cohorts', 'multikueueclusters'];

const MODULE: Module = {
  path: 'sigs.k8s.io/kueue',
  version: 'v0.17.0',
  sum: 'h1:7hzb38M4eKGzYW+CFv2s1L+swzzacUCHOCXxZmAV90I=',
  // Kueue has no setting that lets several share a cluster. With these, each sees only its work namespace and
  // the ClusterQueue of that name, and leaves the CRDs alone.
  edits: [
    {
      file: CONFIG,
      from: 'import (',
      to: `import (
        "k8s.io/apimachinery/pkg/fields"
        kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"`,
    },
    {
      file: CONFIG,
      from: 'o.Cache.ByObject[objectKeySecret] =',
      to: `work := *cfg.Namespace + "${workNamespace('')}"
        o.Cache.DefaultNamespaces = map[string]ctrlcache.Config{work: {}}
        o.Cache.ByObject[&kueue.ClusterQueue{}] = ctrlcache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", work)}
        o.Cache.ByObject[objectKeySecret] =`,
    },
    ...CONVERTED.map((resource) => ({
      file: 'pkg/util/cert/cert.go',
      from: `, {\n\t\t\tType: cert.CRDConversion,\n\t\t\tName: "${resource}.kueue.x-k8s.io",\n\t\t}`,
      to: '',
    })),
  ],
};
const API = 'kueue.x-k8s.io/v1beta2';

const build = (): Promise<string> => programLayer(MODULE, './cmd/kueue', 'manager');
const workloads = (namespace: string): string => `/apis/${API}/namespaces/${namespace}/workloads`;
const object = (kind: string, metadata: Json, spec: Json): Json => ({
  apiVersion: API,
  kind,
  metadata,
  spec,
});

/** Only those for the copy's own Workloads, so that no other request fails while the copy is down. */
const ownWebhooks = (webhooks: Json[]): Json[] =>
  webhooks
    .filter(({ rules }) => rules[0].resources.includes('workloads'))
    .map((webhook) => ({
      ...webhook,
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': workNamespace(COPY) } },
    }));

export const kueue: Controller = {
  name: 'kueue',
  version: MODULE.version,
  lease: 'c1f6bfd2.kueue.x-k8s.io',
  retrySeconds: 2,
  // Each replica keeps the webhook's certificate current.
  unledResources: ['secrets', 'mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
  build,
  async manifests() {
    await programImage('kueue', MODULE.version, await build(), 'manager');
    await using folder = await mkdtempDisposable(join(tmpdir(), 'chart-'));
    const chart = folder.path;
    await copySource(MODULE, 'charts/kueue', chart);
    // That is an aggregated API, and the lab's API server has no front proxy to reach one.
    await rm(join(chart, 'templates/visibility'), { recursive: true });
    const objects = await renderChart(COPY, chart, {
      fullnameOverride: COPY,
      controllerManager: {
        featureGates: [{ name: 'VisibilityOnDemand', enabled: false }],
        manager: { image: { repository: 'lab.test/kueue', tag: MODULE.version, pullPolicy: 'IfNotPresent' } },
      },
    });
    // The test uses one version of the API.
    for (const { spec } of objects.filter(isDefinition)) delete spec.conversion;
    for (const each of objects) each.webhooks &&= ownWebhooks(each.webhooks);
    // Roles for Kueue's users would be merged into the cluster's own, once for each copy.
    return objects.filter((each) => !/-(editor|viewer|admin|user)-role$/.test(nameOf(each)));
  },
  work: {
    async prepare(namespace) {
      const flavors = [{ name: 'any', resources: [{ name: 'cpu', nominalQuota: 1000 }] }];
      const resourceGroups = [{ coveredResources: ['cpu'], flavors }];
      await api.apply(object('ResourceFlavor', { name: 'any' }, {}));
      await api.apply(object('ClusterQueue', { name: namespace }, { namespaceSelector: {}, resourceGroups }));
      await api.apply(object('LocalQueue', { namespace, name: 'queue' }, { clusterQueue: namespace }));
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
