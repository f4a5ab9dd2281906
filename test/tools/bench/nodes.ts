/** Only the lost node and the outage use further nodes, so that the other parts measure the same on any lab. */
import { api, NODE_NAME, nodeNames, path, type Json } from '../../lab/index.ts';

/** With fewer, the loss of one would not leave most of them healthy. */
export const NODES = 3;
export const HOSTNAME = 'kubernetes.io/hostname';
export const ON_FIRST_NODE = { [HOSTNAME]: NODE_NAME };

const TAINT = { key: 'bench', effect: 'NoSchedule' };

/** Taints the other nodes, and gives a function that undoes that. */
export async function keepToFirstNode(): Promise<() => Promise<unknown>> {
  const others = nodeNames().filter((node) => node !== NODE_NAME);
  const set = (taints: Json): Promise<unknown> =>
    Promise.all(others.map((node) => api.patch(path('nodes', '', node), { spec: { taints } })));
  await set([TAINT]);
  return () => set(null);
}

/** Lets the pod run on any node that has these labels. */
export function placeOn({ spec }: Json, nodeSelector: Record<string, string>): void {
  Object.assign(spec, { nodeSelector, tolerations: [{ ...TAINT, operator: 'Exists' }] });
}
