/** Things to do to a pod. */
import { api, path } from './api.ts';
import type { Json } from './settings.ts';

export const podPath = (pod: Json): string => path('pods', pod.metadata.namespace, pod.metadata.name);

export const isReady = (pod: Json): boolean =>
  !pod.metadata.deletionTimestamp &&
  pod.status?.conditions?.some((each: Json) => each.type === 'Ready' && each.status === 'True') === true;

/** Returns at once. `{ gracePeriodSeconds: 0 }` is kubectl's --force. */
export const deletePod = (pod: Json, options: Json = {}): Promise<Json> => api.delete(podPath(pod), options);

export const evictPod = (pod: Json): Promise<Json> =>
  api.call('POST', `${podPath(pod)}/eviction`, {
    body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod.metadata.name } },
  });

/** A GET of the pod's own HTTP server, through the API server. */
export const callPod = (pod: Json, url: string, port = 8080): Promise<string> =>
  api.text(`${podPath(pod)}:${port}/proxy${url}`);
