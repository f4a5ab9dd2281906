/** What the controller uses. */
import {
  api,
  cluster,
  parseMetrics,
  pathOf,
  PRODUCT,
  product,
  type Json,
  type Scene,
} from '../../../lab/index.ts';

export interface Usage {
  /** The mean of the replicas. */
  cpuSeconds: number;
  /** The resident memory of the largest replica. */
  megabytes: number;
}

export async function usage(): Promise<Usage> {
  const { samples, sum } = await product.metrics();
  const memory = samples.filter(({ name }) => name === 'process_resident_memory_bytes');
  return {
    cpuSeconds: sum('process_cpu_seconds_total') / memory.length,
    megabytes: Math.max(...memory.map(({ value }) => value)) / 1e6,
  };
}

/** The most memory that any replica's process has ever had resident. A scrape would miss a short peak. */
export async function peakMegabytes(): Promise<number> {
  const peakOf = async ({ spec, status }: Json): Promise<number> => {
    const read = (file: string): Promise<string> => cluster.on(spec.nodeName, ['cat', file]);
    const id = status.containerStatuses[0].containerID.replace('containerd://', '');
    const pid = await read(`/run/containerd/io.containerd.runtime.v2.task/k8s.io/${id}/init.pid`);
    return (Number(/VmHWM:\s*(\d+) kB/.exec(await read(`/proc/${pid}/status`))?.[1]) * 1024) / 1e6;
  };
  return Math.max(...(await Promise.all((await product.pods()).map(peakOf))));
}

export const restarts = async (): Promise<number> =>
  (await product.pods()).reduce(
    (sum: number, pod: Json) => sum + pod.status.containerStatuses[0].restartCount,
    0,
  );

/**
 * Gives a function that reads how many writes the controller's account has sent, access reviews included.
 * The API server counts requests by FlowSchema, which unlike an audit log slows no other part of the run.
 */
export async function countWrites({ namespace: name, defer }: Scene): Promise<() => Promise<number>> {
  const verbs = ['create', 'update', 'patch', 'delete', 'deletecollection'];
  const schema = await api.create({
    apiVersion: 'flowcontrol.apiserver.k8s.io/v1',
    kind: 'FlowSchema',
    metadata: { name },
    spec: {
      // The level that every service account has anyway.
      priorityLevelConfiguration: { name: 'workload-low' },
      matchingPrecedence: 50,
      rules: [
        {
          subjects: [{ kind: 'ServiceAccount', serviceAccount: { namespace: PRODUCT, name: PRODUCT } }],
          resourceRules: [
            { verbs, apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true },
          ],
        },
      ],
    },
  });
  defer(() => api.delete(pathOf(schema)));
  return async () =>
    parseMetrics(await api.text('/metrics')).sum('apiserver_flowcontrol_dispatched_requests_total', {
      flow_schema: name,
    });
}
