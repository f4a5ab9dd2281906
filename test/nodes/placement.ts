/** Puts pods on chosen nodes, without a node selector that would keep their replacements there. */
import assert from 'node:assert/strict';
import { api, deletePod, nodeNames, path, product, until, type Json } from '../lab/index.ts';

export const nodeOf = (pod: Json): string => pod.spec.nodeName;

const cordon = (node: string, unschedulable: boolean): Promise<Json> =>
  api.patch(path('nodes', '', node), { spec: { unschedulable } });

export const uncordonAll = (): Promise<unknown> =>
  Promise.all(nodeNames().map((node) => cordon(node, false)));

/** The scheduler has only these nodes while `place` runs. */
export async function onlyOn<T>(nodes: string[], place: () => Promise<T>): Promise<T> {
  await Promise.all(nodeNames().map((node) => cordon(node, !nodes.includes(node))));
  try {
    return await place();
  } finally {
    await uncordonAll();
  }
}

/** Moves the controller's two replicas, one at a time, until they are on these nodes. */
export async function placeReplicas(...nodes: [string, string]): Promise<void> {
  const missing: string[] = [...nodes];
  const misplaced = (await product.pods()).filter((pod) => {
    const index = missing.indexOf(nodeOf(pod));
    if (index >= 0) missing.splice(index, 1);
    return index < 0;
  });
  for (const pod of misplaced) {
    await onlyOn(missing.splice(0, 1), async () => {
      await deletePod(pod);
      await product.ready();
    });
  }
  assert.deepEqual((await product.pods()).map(nodeOf).sort(), nodes.toSorted());
}

/** Waits until the node is Ready and the node controller has taken its taints off. */
export async function healthy(node: string): Promise<void> {
  await until(`${node} to be healthy`, async () => {
    const { spec, status } = await api.get(path('nodes', '', node));
    return (
      !spec.taints && status.conditions.some((each: Json) => each.type === 'Ready' && each.status === 'True')
    );
  });
}

/** No two pods of the workload share a node. */
export function keepApart(pod: Json): void {
  const term = {
    topologyKey: 'kubernetes.io/hostname',
    labelSelector: { matchLabels: { app: pod.metadata.labels.app } },
  };
  pod.spec.affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
}
