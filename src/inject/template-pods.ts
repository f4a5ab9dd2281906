/**
 * The pods of each template. A list after an outage shows every pod anew, and a search of its namespace for each would
 * block the webhook for minutes where a namespace has thousands.
 */
import { NameIndex } from '../cluster/cache/name-index.ts';
import type { PodCache } from '../cluster/cache/pods.ts';
import { cachedOutcome } from './rules/outcome.ts';
import type { NotedPod } from './rules/step-down.ts';
import { templateKey } from './rules/steps.ts';

export class TemplatePods {
  readonly #pods: Pick<PodCache, 'get'>;
  readonly #byKey = new NameIndex();
  /** By pod UID. */
  readonly #keys = new Map<string, string>();

  constructor(pods: Pick<PodCache, 'get'>) {
    this.#pods = pods;
  }

  /** Call it at each change of a pod. It gives the pod's `templateKey`, if it has one. */
  follow(uid: string): string | undefined {
    const pod = this.#pods.get(uid)?.pod;
    const { injection } = cachedOutcome(pod);
    const [before, key] = [
      this.#keys.get(uid),
      pod && injection && templateKey(pod.metadata.namespace, injection),
    ];
    if (key === before) return key;
    this.#byKey.move(uid, before ? [before] : [], key ? [key] : []);
    if (key) this.#keys.set(uid, key);
    else this.#keys.delete(uid);
    return key;
  }

  /** Without those that are gone. */
  of(key: string): NotedPod[] {
    return this.#byKey.find([key]).flatMap((uid) => {
      const known = this.#pods.get(uid);
      const { injection, shimPull } = cachedOutcome(known?.pod);
      return known && injection && known.goneAt === undefined ? { ...known.pod, injection, shimPull } : [];
    });
  }
}
