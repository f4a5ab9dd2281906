/** The lab's own kube-scheduler, as a second scheduler with two replicas. Its work is pods to bind. */
import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { api, cached, copyProgram, hashOf, labPath, path, type Json } from '../../lab/index.ts';
import { COPY, nameOf, programImage, workNamespace, type Controller } from '../controller.ts';

const NAME = 'second-scheduler';
/** A Node with no kubelet, so that a pod that is bound to it costs nothing. */
const NODE = 'no-kubelet';

const program = (): string => realpathSync(labPath('programs/bin/kube-scheduler'));

/** Kubernetes ships no manifest for this. These are the objects that its guide to multiple schedulers asks for. */
function objects(image: string): Json[] {
  const metadata = { name: NAME, namespace: COPY };
  const rbac = 'rbac.authorization.k8s.io';
  const binding = (kind: string, name: string): Json => ({
    apiVersion: `${rbac}/v1`,
    kind: `${kind}Binding`,
    metadata: { name: `${COPY}:${name}`, ...(kind === 'Role' && { namespace: COPY }) },
    roleRef: { apiGroup: rbac, kind, name },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  });
  const config = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    profiles: [{ schedulerName: workNamespace(COPY) }],
    leaderElection: { leaderElect: true, resourceNamespace: COPY, resourceName: NAME },
  };
  const probe = { httpGet: { path: '/healthz', port: 10259, scheme: 'HTTPS' } };
  const container = {
    name: 'kube-scheduler',
    image,
    // The lab's API server has no front proxy, whose CA the scheduler would look for.
    args: ['--config=/etc/scheduler/config.json', '--authentication-skip-lookup'],
    livenessProbe: { ...probe, initialDelaySeconds: 15 },
    readinessProbe: probe,
    volumeMounts: [{ name: 'config', mountPath: '/etc/scheduler' }],
  };
  const labels = { component: NAME };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'config.json': JSON.stringify(config) } },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'Role',
      metadata,
      rules: [
        {
          apiGroups: ['coordination.k8s.io'],
          resources: ['leases'],
          resourceNames: [NAME],
          verbs: ['get', 'update'],
        },
      ],
    },
    binding('Role', NAME),
    binding('ClusterRole', 'system:kube-scheduler'),
    binding('ClusterRole', 'system:volume-scheduler'),
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: {
          metadata: { labels },
          spec: {
            serviceAccountName: NAME,
            containers: [container],
            volumes: [{ name: 'config', configMap: { name: NAME } }],
          },
        },
      },
    },
  ];
}

export const scheduler: Controller = {
  name: 'kube-scheduler',
  get version() {
    return /v[\d.]+/.exec(execFileSync(program(), ['--version'], { encoding: 'utf8' }))?.[0] ?? '';
  },
  lease: NAME,
  retrySeconds: 2,
  backsOff: true,
  build: () => Promise.resolve(),
  async manifests() {
    const hash = hashOf(['/bin/true'], program());
    const layer = await cached('kube-scheduler', hash, async (folder) => {
      await copyProgram(program(), folder);
      // conda-forge's build needs the system's loader, which ldd names only for a program that has libraries.
      await copyProgram('/bin/true', folder);
    });
    const image = await programImage('kube-scheduler', 'lab', layer, 'usr/local/bin/kube-scheduler');
    return objects(image);
  },
  work: {
    async prepare() {
      const spec = { taints: [{ key: NODE, effect: 'NoSchedule' }] };
      if (!(await api.find(path('nodes', '', NODE))))
        await api.create({
          apiVersion: 'v1',
          kind: 'Node',
          metadata: { name: NODE, labels: { [NODE]: '' } },
          spec,
        });
      await api.patch(`${path('nodes', '', NODE)}/status`, { status: { allocatable: { pods: '1000' } } });
    },
    ask: (namespace, name) =>
      api.create({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { namespace, name },
        spec: {
          schedulerName: namespace,
          nodeSelector: { [NODE]: '' },
          tolerations: [{ operator: 'Exists' }],
          containers: [{ name: 'app', image: 'none' }],
        },
      }),
    finished: async (namespace) =>
      (await api.list(path('pods', namespace))).filter(({ spec }) => spec.nodeName).map(nameOf),
    finishedBy: ({ subresource, name }) => subresource === 'binding' && name,
    clear: (namespace) => api.delete(path('pods', namespace), { gracePeriodSeconds: 0 }),
  },
};
