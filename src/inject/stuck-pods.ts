import { Gauge, type Registry } from 'prom-client';
import { ImageFailures, pullsLike, type ShimSource, type Stuck } from './rules/image-pull.ts';
import type { Pod } from '../objects/kubernetes.ts';
import type { Context } from '../controller/context.ts';

/**
 * Tells of pods that cannot start because of the shim's image, and keeps the webhook from making more. Each
 * replica learns the same from its own watch. It deletes no pod: that is for the pod's owner to do.
 */
export class StuckPods {
  readonly #context: Context;
  readonly #failures = new ImageFailures();
  /** The UIDs of all stuck pods, including those with a shim image that is no longer the install's. */
  readonly #stuck = new Set<string>();

  constructor(context: Context, registry: Registry) {
    this.#context = context;
    context.cache.on('pod', (pod) => this.#onPod(pod));
    const [failures, stuck] = [this.#failures, this.#stuck];
    new Gauge({
      name: 'lease_handoff_pods_stuck_on_shim',
      help: "Pods that cannot start because the shim's image cannot be pulled.",
      registers: [registry],
      collect() {
        this.set(stuck.size);
      },
    });
    new Gauge({
      name: 'lease_handoff_injection_suspended',
      help: "Where new pods get no hook because the shim's image is failing: in how many namespaces, and 1 if in all.",
      labelNames: ['scope'],
      registers: [registry],
      collect() {
        this.set({ scope: 'namespace' }, failures.count(Date.now()));
        this.set({ scope: 'cluster' }, Number(failures.isWidespread(Date.now())));
      },
    });
  }

  /** Why a new pod in this namespace should not get this image, if so. */
  imageFailure(image: string, namespace: string): string | undefined {
    const isOurs = image === this.#context.config.shim.image;
    return isOurs ? this.#failures.causeIn(namespace, Date.now()) : undefined;
  }

  #onPod(pod: Pod): void {
    const { uid } = pod.metadata;
    const known = this.#context.cache.pods.get(uid);
    const pull = known?.goneAt === undefined ? known?.pod.shimPull : undefined;
    this.#failures.note(pod, pull && this.#isCurrent(pull) ? pull : undefined, Date.now());
    if (pull?.type !== 'stuck') {
      this.#stuck.delete(uid);
    } else if (!this.#stuck.has(uid)) {
      this.#stuck.add(uid);
      void this.#context.reporter.warnOfPod(pod, 'ShimImageNotPulled', this.#describe(pull));
    }
  }

  #isCurrent(source: ShimSource): boolean {
    const { shim, preStop } = this.#context.config;
    return preStop.enabled && pullsLike(source, { ...shim, image: shim.image ?? '' });
  }

  #describe(stuck: Stuck): string {
    const remedy = this.#isCurrent(stuck)
      ? 'The webhook adds no hook in this namespace for now, so delete the pod to get one that starts'
      : 'The install now gives pods another image, pull policy or pull secret, so delete the pod to get one with those';
    return `The pod cannot start, because the shim's image ${stuck.image} cannot be pulled (${stuck.reason}). ${remedy}. If its template was injected offline, mend the template first`;
  }
}
