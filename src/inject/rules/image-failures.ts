/** Where the shim's image is failing now. A pod does better there without the hook than stuck on it. */
import type { ShimPull } from './image-pull.ts';
import type { Pod } from '../../objects/kubernetes.ts';

/** The remedy is to delete the stuck pod, and its replacement must still find the webhook holding back. */
export const LINGER_MS = 10 * 60_000;

/** A missing pull secret, or a pod that only pretends, fails in one namespace. This many point to the image. */
const WIDESPREAD = 3;

/** After this, a namespace speaks only for itself, so that forgotten pods do not cost everybody the hook. */
export const WIDESPREAD_MS = 60 * 60_000;

interface Failure {
  /** When the first stuck pod was created, which a replica that starts later sees alike. */
  since: number;
  /** Whether a pod has become stuck since the last pull in any namespace. */
  unrefuted: boolean;
  cause: string;
  /** By UID. */
  stuck: Set<string>;
  /** When the last of them went. */
  goneAt: number;
}

export class ImageFailures {
  readonly #byNamespace = new Map<string, Failure>();
  /** Only a pull that we saw happen is news. Every pod that runs has pulled the image at some time. */
  readonly #awaited = new Set<string>();

  /** `pull` is undefined if the pod is gone, or says nothing about the pods that are injected now. */
  note(pod: Pod, pull: ShimPull | undefined, now: number): void {
    const { uid, namespace } = pod.metadata;
    const wasAwaited = this.#awaited.delete(uid);
    if (pull && pull.type !== 'pulled') this.#awaited.add(uid);
    if (pull?.type === 'stuck') {
      this.#noteStuck(pod, pull.reason, now);
      return;
    }
    const failure = this.#in(namespace, now);
    if (failure?.stuck.delete(uid)) failure.goneAt = now;
    if (pull?.type === 'pulled' && wasAwaited) this.#notePulled(namespace);
  }

  #noteStuck({ metadata }: Pod, reason: string, now: number): void {
    const { uid, namespace, name, creationTimestamp = '' } = metadata;
    const failure = this.#in(namespace, now);
    this.#byNamespace.set(namespace, {
      since: failure?.since ?? (Date.parse(creationTimestamp) || now),
      unrefuted: !failure?.stuck.has(uid) || failure.unrefuted,
      cause: `${reason} in ${namespace}/${name}`,
      stuck: (failure?.stuck ?? new Set<string>()).add(uid),
      goneAt: now,
    });
  }

  #notePulled(namespace: string): void {
    // A pod that is still stuck outweighs this one, whose node may have had the image already.
    if (this.#byNamespace.get(namespace)?.stuck.size === 0) this.#byNamespace.delete(namespace);
    for (const failure of this.#byNamespace.values()) failure.unrefuted = false;
  }

  /** Why no pod should get the image in this namespace, if so. */
  causeIn(namespace: string, now: number): string | undefined {
    const own = this.#in(namespace, now);
    if (own) return own.cause;
    return this.isWidespread(now) ? `pods are stuck on it in ${WIDESPREAD} or more namespaces` : undefined;
  }

  isWidespread(now: number): boolean {
    const recent = this.#all(now).filter(({ since, unrefuted }) => unrefuted && now - since < WIDESPREAD_MS);
    return recent.length >= WIDESPREAD;
  }

  /** How many namespaces have a failure of their own. */
  count(now: number): number {
    return this.#all(now).length;
  }

  #all(now: number): Failure[] {
    return [...this.#byNamespace.keys()].flatMap((namespace) => this.#in(namespace, now) ?? []);
  }

  #in(namespace: string, now: number): Failure | undefined {
    const failure = this.#byNamespace.get(namespace);
    if (failure?.stuck.size === 0 && now - failure.goneAt >= LINGER_MS) this.#byNamespace.delete(namespace);
    return this.#byNamespace.get(namespace);
  }
}
