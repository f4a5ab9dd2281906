import { census } from '../chaos/leftovers.ts';
import { callPod, parseMetrics, product, type Json } from '../../lab/index.ts';
import type { ReplicaSample, Sample } from './marks.ts';

const MIB = 2 ** 20;

async function sampleReplica(pod: Json): Promise<ReplicaSample> {
  const { sum } = parseMetrics(await callPod(pod, '/metrics'));
  const sample = {
    process: pod.status.containerStatuses[0].containerID,
    residentMiB: sum('process_resident_memory_bytes') / MIB,
    oldSpaceMiB: sum('nodejs_heap_space_size_used_bytes', { space: 'old' }) / MIB,
    descriptors: sum('process_open_fds'),
  };
  if (Object.values(sample).includes(0)) throw new Error(`A metric is missing: ${JSON.stringify(sample)}`);
  return sample;
}

export async function takeSample(namespace: string): Promise<Sample> {
  const replicas = await Promise.all((await product.pods()).map(sampleReplica));
  const { leaders, entries, marks } = await census(namespace);
  return { replicas, leaders: leaders.length, entries: entries.length, marks: marks.length };
}
