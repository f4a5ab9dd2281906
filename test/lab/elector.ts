/** An electing workload in the lab. */
import { api, pathOf } from './api.ts';
import {
  electorArgs,
  locksOf,
  nameOf,
  supportingObjects,
  workloadObject,
  type ElectorOptions,
} from './elector-manifests.ts';
import type { History } from './history.ts';
import { electorImage } from './images.ts';
import { isReady } from './pods.ts';
import type { Json } from './settings.ts';
import { removeStaticPod, withHostToken, writeStaticPod } from './static-pods.ts';
import { sleep, until, type WaitOptions } from './wait.ts';

export class Elector {
  readonly name: string;
  readonly namespace: string;
  /** The first lock's name. */
  readonly lock: string;
  /** The workload as it was sent. */
  readonly manifest: Json;
  readonly #history: History;
  readonly #options: ElectorOptions;

  /** Creates the workload, and does not wait for it. `history` must include the namespace. */
  static async create(history: History, namespace: string, given: ElectorOptions = {}): Promise<Elector> {
    const stock = given.image === undefined || given.image.startsWith('lab.test/client-go:');
    const args = given.args ?? (stock ? electorArgs(given) : undefined);
    const options = { ...given, args, image: given.image ?? (await electorImage()) };
    await Promise.all(supportingObjects(namespace, options).map(api.apply));

    let manifest = workloadObject(namespace, options);
    if (options.kind === 'static') writeStaticPod((manifest = await withHostToken(manifest)));
    // Admission refuses a pod until its cache has the service account.
    else
      await until(`${manifest.kind} ${nameOf(options)} to be admitted`, () => api.apply(manifest), {
        timeout: 10_000,
      });
    return new Elector(history, manifest, options);
  }

  private constructor(history: History, manifest: Json, options: ElectorOptions) {
    this.name = nameOf(options);
    this.namespace = manifest.metadata.namespace;
    this.lock = locksOf(this.namespace, options)[0]?.name ?? '';
    this.manifest = manifest;
    this.#history = history;
    this.#options = options;
  }

  /** Those that exist now, terminating ones too. */
  pods(): Json[] {
    return this.#history
      .current('pods')
      .filter(({ metadata }) => metadata.namespace === this.namespace && metadata.labels?.app === this.name);
  }

  /** Waits for that many ready pods. */
  ready(count: number = this.manifest.spec.replicas ?? 1): Promise<Json[]> {
    return until(`${count} ready pods of ${this.name}`, () => {
      const ready = this.pods().filter(isReady);
      if (ready.length >= count) return ready;
      throw new Error(JSON.stringify(this.pods().map((pod) => pod.status.containerStatuses ?? pod.status)));
    });
  }

  /** Waits for a ready pod of this workload to write as leader, after this call, and gives it. */
  leader(lock = this.lock, wait?: WaitOptions): Promise<Json> {
    return this.#nextWriter(`a leader of ${lock}`, lock, () => true, wait);
  }

  /** The same, for a pod other than `old`. */
  successor(old: Json, lock = this.lock, wait?: WaitOptions): Promise<Json> {
    const isNew = (pod: Json): boolean => pod.metadata.uid !== old.metadata.uid;
    return this.#nextWriter(`a successor to ${old.metadata.name}`, lock, isNew, wait);
  }

  /** Waits until all replicas are ready, one leads and, if it is labelled, the controller has recorded that. */
  async settled(): Promise<{ leader: Json; standbys: Json[] }> {
    const pods = await this.ready();
    const leader = await this.leader();
    const { mode = '', annotations } = this.#options;
    if (['enabled', 'pre-stop', 'after-exit', 'observe'].includes(mode)) await this.recorded(leader);
    if (['enabled', 'pre-stop'].includes(mode) || annotations?.wait) await this.stamped(leader);
    await this.established();
    return { leader, standbys: pods.filter((pod) => pod.metadata.uid !== leader.metadata.uid) };
  }

  /** The kubelet's times are whole seconds, so a leader that ends as soon as it acquired rightly keeps its lock. */
  async established(): Promise<void> {
    const acquired = Date.parse(this.#history.lease(this.lock)?.spec.acquireTime) || 0;
    await sleep(Math.max(0, Math.min(2000, acquired + 2000 - Date.now())));
  }

  /** Waits for the pod's Leader object to list that many locks, and gives it. */
  recorded(pod: Json, locks = 1): Promise<Json> {
    return until(`the Leader object of ${pod.metadata.name}`, () => {
      const record = this.#history.leaderRecord(pod);
      return record?.spec.locks.length >= locks && record;
    });
  }

  /** A first leader gets its stamp at the renewal after the controller has labelled its Lease. */
  stamped(pod: Json): Promise<Json> {
    return until(`the stamps of ${pod.metadata.name}`, () => {
      const record = this.#history.leaderRecord(pod);
      return record && record.spec.reason !== 'no-stamp' && record.spec.waitReason !== 'no-stamp' && record;
    });
  }

  async gone(pod: Json): Promise<void> {
    await until(`${pod.metadata.name} to be gone`, () => !this.#history.pod(pod));
  }

  async scale(replicas: number): Promise<void> {
    await api.patch(pathOf(this.manifest), { spec: { replicas } });
    this.manifest.spec.replicas = replicas;
  }

  /** As `kubectl rollout restart`. */
  async restart(): Promise<void> {
    const metadata = { annotations: { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() } };
    await api.patch(pathOf(this.manifest), { spec: { template: { metadata } } });
  }

  /** Deletes the workload, or a static pod's manifest. */
  async remove(): Promise<void> {
    if (this.#options.kind === 'static') removeStaticPod(this.manifest);
    else await api.delete(pathOf(this.manifest));
  }

  #nextWriter(what: string, lock: string, accept: (pod: Json) => boolean, wait?: WaitOptions): Promise<Json> {
    const before = this.#history.writes(lock).length;
    const probe = (): Json => {
      const writers = this.#history
        .writes(lock)
        .slice(before)
        .map((write) => write.pod);
      const candidates = this.pods().filter(accept);
      // Other pods' writes are skipped: one that always writes just after ours would hide ours from every poll.
      const pod = writers
        .flatMap((name) => candidates.filter(({ metadata }) => metadata.name === name))
        .at(-1);
      if (pod && isReady(pod)) return pod;
      throw new Error(
        `the last writer is ${writers.at(-1)}; the Lease is ${JSON.stringify(this.#history.lease(lock)?.spec)}`,
      );
    };
    return until(what, probe, wait);
  }
}
