import type { Registry } from 'prom-client';
import type { Parts } from './parts.ts';
import { unless } from '../cluster/client/errors.ts';
import { pathOf, PODS } from '../cluster/client/paths.ts';
import type { Pod } from '../model/kubernetes.ts';
import { lockKey } from '../model/locks/lock.ts';
import { gauge } from '../cluster/gauge.ts';
import { mayReplace } from './rules/step-down.ts';
import { cachedOutcome } from './rules/outcome.ts';

/** Tells of pods that cannot start because of the shim, and deletes those whose owner will make a better one. */
export class StuckPods {
  readonly #parts: Parts;

  constructor(parts: Parts, registry: Registry) {
    this.#parts = parts;
    const { cache } = parts;
    cache.on('pod', (pod) => this.#onPod(pod));
    const stuck = {
      name: 'lease_handoff_pods_stuck_on_shim',
      help: "Pods that cannot start because the shim's image cannot be pulled, mounted or run.",
      labelNames: [],
    };
    gauge(registry, stuck, () => {
      const live = cache.pods.all().filter(({ goneAt }) => goneAt === undefined);
      return [[{}, live.filter(({ pod }) => cachedOutcome(pod).shimPull?.type === 'stuck').length]];
    });
  }

  /** Call it only once the pod's replacement would get less. It goes by the stored pod, and by nobody's word. */
  async replace({ metadata }: Pod): Promise<void> {
    const { api, config, log } = this.#parts;
    if (!config.replacePods) return;
    const path = pathOf(PODS, metadata);
    const pod = await api.get<Pod>(path);
    if (pod?.metadata.uid !== metadata.uid || !mayReplace(pod)) return;
    // The version keeps a pod that has started since the read. Its change then brings the pod here again.
    const { uid, resourceVersion } = pod.metadata;
    if (await unless([404, 409], api.call('DELETE', path, { preconditions: { uid, resourceVersion } }))) {
      log.warn({ pod: lockKey(metadata) }, 'deleted a pod that was stuck on the shim');
    }
  }

  #onPod({ metadata }: Pod): void {
    const { pod, goneAt } = this.#parts.cache.pods.get(metadata.uid) ?? {};
    const { shimPull, injection } = cachedOutcome(pod);
    if (!pod || goneAt !== undefined || shimPull?.type !== 'stuck') return;
    const { image, reason } = shimPull;
    const remedy = injection
      ? 'Its replacement gets less of the hook, or none. If this pod stays, recreate it'
      : 'Recreate the pod. If its template was injected offline, mend the template first';
    const message = `The pod cannot start, because the shim's image ${image} cannot be pulled, mounted or run (${reason}). ${remedy}`;
    void this.#parts.warnOfPod(pod, 'ShimImageNotPulled', message);
  }
}
