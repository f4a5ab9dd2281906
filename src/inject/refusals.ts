/**
 * Remembers which owners ask for pods in vain. The webhook's caller is not authenticated, so this is bounded, stays in
 * this replica's memory, and leads to no write.
 */
import type { Parts } from './parts.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { pathOf, REPLICA_SETS } from '../cluster/client/paths.ts';
import type { Metadata, Pod, Stored } from '../model/kubernetes.ts';
import { isDeleting, workloadOf, ownerOf } from '../model/pods.ts';
import { afterRefusal, type Failure, isRefused, type Streak } from './rules/refusals.ts';
import { oneLine, ownerIdOf, type Step } from './rules/steps.ts';

const MAX_STREAKS = 2000;
/** Longer than the 1000 s to which Kubernetes' controllers back off. */
const FORGET_MS = 40 * 60_000;
/** The pod's creation waits for the read, and a handoff needs the connections more. */
const READ_MS = 500;
const MAX_READS = 4;

interface ReplicaSet extends Stored {
  status?: { conditions?: { type: string; reason?: string; message?: string }[] };
}

export interface PodRequest {
  namespace: string;
  metadata: Metadata;
  template: string;
  /** The step that the pod gets unless its owner is being refused. */
  step: Step;
}

export class Refusals {
  readonly #parts: Pick<Parts, 'api' | 'cache'>;
  /** By namespace and owner, with the one that asked last at the end. */
  readonly #streaks = new Map<string, Streak & { first: Step }>();
  readonly #seen = new Set<string>();
  #reads = 0;

  constructor(parts: Pick<Parts, 'api' | 'cache'>) {
    this.#parts = parts;
    parts.cache.on('pod', (pod) => this.#onPod(pod));
  }

  /** Counts the request, and gives the streak that it is part of. Undefined if no pod would show a success. */
  async count(request: PodRequest): Promise<Streak | undefined> {
    const { namespace, metadata, template, step } = request;
    const { pods, readable } = this.#parts.cache;
    const live = pods.inNamespace(namespace).flatMap(({ pod, goneAt }) => (goneAt === undefined ? pod : []));
    // A request for a name that is taken fails whatever we do.
    if (!readable.has(namespace) || live.some((pod) => pod.metadata.name === metadata.name)) return undefined;

    const before = this.#streakOf(request);
    const failure = before && isRefused(before, monotonicNow()) ? await this.#failureOf(request) : 'none';
    // A pod may have appeared during the read, or another request may have taken the step.
    const [known, now] = [this.#streakOf(request), monotonicNow()];
    let streak: Streak = known ?? { template, step, since: now, requests: 0, lastAt: now, wasCrowded: false };
    if (isRefused(streak, now)) streak = afterRefusal(streak, failure, step, now);

    const { name } = workloadOf({ metadata } as Pod);
    const wasCrowded = live.some((pod) => isDeleting(pod) && workloadOf(pod).name === name);
    const counted = { ...streak, requests: streak.requests + 1, lastAt: now, wasCrowded, first: step };
    this.#streaks.delete(keyOf(namespace, metadata));
    const [oldest] = this.#streaks.set(keyOf(namespace, metadata), counted).keys();
    if (oldest && this.#streaks.size > MAX_STREAKS) this.#streaks.delete(oldest);
    return counted;
  }

  #streakOf({ namespace, metadata, template, step }: PodRequest): Streak | undefined {
    const streak = this.#streaks.get(keyOf(namespace, metadata));
    const isSame = streak?.template === template && streak.first === step;
    return isSame && monotonicNow() - streak.lastAt < FORGET_MS ? streak : undefined;
  }

  async #failureOf({ namespace, metadata }: PodRequest): Promise<Failure> {
    const owner = ownerOf({ metadata });
    if (owner?.kind !== 'ReplicaSet' || owner.apiVersion !== REPLICA_SETS.apiVersion) return 'unknown';
    if (this.#reads >= MAX_READS) return 'unknown';
    this.#reads++;
    try {
      const path = pathOf(REPLICA_SETS, { namespace, name: owner.name });
      const set = await this.#parts.api.get<ReplicaSet>(path, { timeoutMs: READ_MS });
      const failure = set?.status?.conditions?.find(({ reason }) => reason === 'FailedCreate');
      return failure && set?.metadata.uid === owner.uid
        ? { message: oneLine(failure.message ?? '') }
        : 'none';
    } catch {
      return 'unknown';
    } finally {
      this.#reads--;
    }
  }

  #onPod({ metadata }: Pod): void {
    if (!this.#parts.cache.pods.get(metadata.uid)) {
      this.#seen.delete(metadata.uid);
    } else if (!this.#seen.has(metadata.uid)) {
      this.#seen.add(metadata.uid);
      this.#streaks.delete(keyOf(metadata.namespace, metadata));
    }
  }
}

function keyOf(namespace: string, metadata: Metadata): string {
  return `${namespace.slice(0, 63)}/${ownerIdOf(metadata)}`;
}
