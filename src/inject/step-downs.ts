/**
 * Takes injection back where it harms a pod. It tells the webhook what a template's next pod gets, stores a StepDown
 * when a pod calls for one, has stuck pods replaced, and removes the StepDown when it is no longer needed.
 */
import { createHash } from 'node:crypto';
import type { Registry } from 'prom-client';
import type { Parts } from './parts.ts';
import { Queue } from '../cluster/queue.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { pathOf, STEP_DOWNS } from '../cluster/client/paths.ts';
import { Reflector } from '../cluster/client/reflector.ts';
import type { Delivery } from '../model/config/shim.ts';
import type { PodTemplate, Stored } from '../model/kubernetes.ts';
import { API_VERSION } from '../model/names.ts';
import { isFinished, workloadOf } from '../model/pods.ts';
import { createEvent } from '../cluster/events.ts';
import { gauge } from '../cluster/gauge.ts';
import { workloadSubject } from '../cluster/workload-subject.ts';
import { AutoDelivery } from './auto-delivery.ts';
import { Refusals } from './refusals.ts';
import { isNoteRefused, isTrial } from './rules/refusals.ts';
import { calledFor, isOver, type NotedPod, type StepDown, type StepDownSpec } from './rules/step-down.ts';
import {
  explainStep,
  type Injection,
  isBelow,
  type Lowered,
  loweredIn,
  ownerIdOf,
  templateKey,
} from './rules/steps.ts';
import { StuckPods } from './stuck-pods.ts';
import { TemplatePods } from './template-pods.ts';
import { cachedOutcome } from './rules/outcome.ts';

/** A StepDown outlasts its template's last pod by this long, or the pod's replacement would be harmed again. */
const LINGER_MS = 10 * 60_000;
const RECHECK_MS = 60_000;
/** Any pod can call for one, so a tenant could otherwise fill etcd. */
const MAX_PER_NAMESPACE = 200;

/** The labels in which Deployments, StatefulSets and DaemonSets name a pod's template. */
const REVISION_LABELS = ['pod-template-hash', 'controller-revision-hash'];

export interface Choice {
  injection: Injection;
  /** Whether the pod is to be left exactly as it came, without even the note. */
  untouched?: boolean;
}

export class StepDowns {
  readonly #parts: Parts;
  readonly #auto: AutoDelivery;
  readonly #refusals: Refusals;
  readonly #stuckPods: StuckPods;
  readonly #pods: TemplatePods;
  readonly #reflector: Reflector<Stored & { spec?: Partial<StepDownSpec> }, StepDown>;
  /** It takes a `templateKey`. */
  readonly #queue: Queue;
  /** Since when a template with a StepDown has had no pod. */
  readonly #emptySince = new Map<string, number>();

  constructor(parts: Parts, registry: Registry) {
    const { api, cache, log } = parts;
    this.#parts = parts;
    this.#auto = new AutoDelivery(parts);
    this.#refusals = new Refusals(parts);
    this.#stuckPods = new StuckPods(parts, registry);
    this.#pods = new TemplatePods(cache.pods);
    this.#queue = new Queue((key) => this.#reconcile(key), log.child({ work: 'step-down' }));
    this.#reflector = new Reflector(
      api,
      {
        resource: STEP_DOWNS,
        project: ({ metadata, spec = {} }) => {
          const lowered = loweredIn(spec);
          return lowered && spec.workload && ({ metadata, spec: { ...spec, ...lowered } } as StepDown);
        },
        onChange: (before, after) => {
          for (const each of [before, after]) if (each) this.#queue.add(keyOf(each));
        },
      },
      log,
    );
    cache.on('pod', ({ metadata }) => {
      const key = this.#pods.follow(metadata.uid);
      if (key) this.#queue.add(key);
    });
    const suspended = {
      name: 'lease_handoff_injection_suspended',
      help: 'In how many namespaces a workload gets less than the install gives, since injection harmed its pod.',
      labelNames: ['scope'] as const,
    };
    // Injection never stops in the whole cluster. Queries that name that scope still find a series.
    gauge(registry, suspended, () => [
      [{ scope: 'namespace' }, this.#loweredNamespaces().size],
      [{ scope: 'cluster' }, 0],
    ]);
  }

  /** Call it once the pods have been listed. No handover waits for this watch, so a missing CRD or right stops none. */
  start(stop: AbortSignal): void {
    if (!this.#parts.config.preStop.enabled) return;
    if (!this.#parts.config.shim.delivery) this.#auto.start(stop);
    void this.#reflector.run(stop);
    void this.#reflector.synced.then(() => this.#queue.setConcurrency(stop.aborted ? 0 : 2));
    stop.addEventListener('abort', () => this.#queue.setConcurrency(0));
  }

  /** What a pod gets unless its template has stepped down. */
  deliveryFor(pod: PodTemplate): Delivery {
    return this.#parts.config.shim.delivery ?? this.#auto.for(pod);
  }

  /** What a new pod gets. Call it once for each request: it counts all but dry runs. */
  async choose(pod: PodTemplate, namespace: string, dryRun: boolean): Promise<Choice> {
    const { metadata = {} } = pod;
    const id = { owner: ownerIdOf(metadata), template: this.#templateOf(pod) };
    const stored = lowest(this.#storedFor(templateKey(namespace, id)).map(({ spec }) => spec));
    const injection: Injection = { ...id, step: this.deliveryFor(pod), ...(stored && loweredIn(stored)) };
    if (dryRun || injection.step === 'no-hook') return { injection };

    const streak = await this.#refusals.count({ namespace, metadata, ...injection });
    if (streak?.detail === undefined) return { injection };
    const untouched = isNoteRefused(streak, monotonicNow());
    const { step, detail } = streak;
    return {
      injection: { ...id, step, reason: 'injection-refused', detail, trial: isTrial(streak) },
      untouched,
    };
  }

  /** Two pods of one template differ in much, such as their token's volume. The images stand in for a revision. */
  #templateOf({ metadata, spec }: PodTemplate): string {
    const revisions = REVISION_LABELS.flatMap((label) => metadata?.labels?.[label] ?? []);
    const template = revisions.length > 0 ? revisions : spec.containers.map(({ image }) => image);
    const { image, delivery, pullPolicy, pullSecrets } = this.#parts.config.shim;
    return hash(JSON.stringify([template, image, delivery, pullPolicy, pullSecrets]));
  }

  #storedFor(key: string): StepDown[] {
    return [...this.#reflector.items.values()].filter((each) => keyOf(each) === key);
  }

  #loweredNamespaces(): Set<string> {
    const pods = this.#parts.cache.pods
      .all()
      .filter(
        ({ pod, goneAt }) => goneAt === undefined && !isFinished(pod) && cachedOutcome(pod).injection?.reason,
      );
    return new Set([
      ...pods.map(({ pod }) => pod.metadata.namespace),
      ...[...this.#reflector.items.values()].map(({ spec }) => spec.workload.namespace),
    ]);
  }

  async #reconcile(key: string): Promise<number | undefined> {
    const [pods, stored] = [this.#pods.of(key), this.#storedFor(key)];
    await this.#collect(key, stored, pods);
    for (const pod of pods) {
      const lowered = calledFor(pod, pods, Date.now());
      if (!lowered) continue;
      // The pod goes only once the watch shows the StepDown, so that its replacement gets less from either replica.
      if (!stored.some(({ spec }) => !isBelow(lowered.step, spec.step))) {
        await this.#store(key, pod, lowered);
        return RECHECK_MS;
      }
      if (pod.shimPull?.type === 'stuck') await this.#stuckPods.replace(pod);
    }
    return stored.length > 0 ? RECHECK_MS : undefined;
  }

  /** Takes what it removes out of `stored`. */
  async #collect(key: string, stored: StepDown[], pods: NotedPod[]): Promise<void> {
    if (pods.length > 0 || stored.length === 0) this.#emptySince.delete(key);
    else if (!this.#emptySince.has(key)) this.#emptySince.set(key, monotonicNow());
    const isUnused = monotonicNow() - (this.#emptySince.get(key) ?? Infinity) >= LINGER_MS;
    for (const each of stored.filter(({ spec }) => isUnused || isOver(spec, pods, Date.now()))) {
      const { name, uid } = each.metadata;
      const path = pathOf(STEP_DOWNS, { name });
      await unless([404, 409], this.#parts.api.call('DELETE', path, { preconditions: { uid } }));
      stored.splice(stored.indexOf(each), 1);
    }
  }

  async #store(key: string, pod: NotedPod, lowered: Lowered): Promise<void> {
    const { api, log } = this.#parts;
    const { namespace, uid: podUID, creationTimestamp: since = '' } = pod.metadata;
    const all = [...this.#reflector.items.values()];
    if (all.filter(({ spec }) => spec.workload.namespace === namespace).length >= MAX_PER_NAMESPACE) {
      throw new Error(`the namespace has ${MAX_PER_NAMESPACE} StepDowns already`);
    }
    // The kind and name in an ownerReference are not validated, and can be of any length.
    const { kind, name } = workloadOf(pod);
    const workload = { namespace, kind: kind.slice(0, 253), name: name.slice(0, 253) };
    const { owner, template } = pod.injection;
    const spec: StepDownSpec = { workload, owner, template, ...lowered, podUID, since };
    const metadata = { name: `${namespace}-${hash(key)}-${lowered.step}` };
    const object = { apiVersion: API_VERSION, kind: 'StepDown', metadata, spec };
    if (!(await unless([409], api.create(pathOf(STEP_DOWNS), object)))) return;

    const event = { type: 'Warning', reason: 'InjectionSteppedDown', message: explainStep(lowered) };
    log.warn({ ...workload, step: lowered.step, reason: lowered.reason }, event.message);
    const subject = await workloadSubject(api, pod);
    await createEvent(this.#parts, subject, hash(`${podUID} ${lowered.step}`), event);
  }
}

function keyOf({ spec }: StepDown): string {
  return templateKey(spec.workload.namespace, spec);
}

function lowest(all: Lowered[]): Lowered | undefined {
  return all.find(({ step }) => !all.some((other) => isBelow(other.step, step)));
}

function hash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 20);
}
