/** Pods on a node that has no kubelet, and Leases that the benchmark renews. */
import {
  api,
  electorArgs,
  path,
  podPath,
  sleep,
  stampOf,
  supportingObjects,
  until,
  workloadObject,
  type Json,
  type Scene,
} from '../../../lab/index.ts';
import { asPod, WATCHED } from '../stamps.ts';

const CALLS_AT_ONCE = 8;

const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

function inParallel(worker: () => Promise<void>): Promise<unknown> {
  return Promise.all(Array.from({ length: CALLS_AT_ONCE }, worker));
}

/** In pages, since the API server gives up on a call after a minute. */
async function deleteAll(collection: string): Promise<void> {
  while ((await api.list(`${collection}?limit=1`)).length > 0)
    await api.delete(`${collection}?limit=500`, { gracePeriodSeconds: 0 });
}

export class Population {
  pods = 0;
  readonly #namespace: string;
  /** For each Lease, the headers of its holder's calls. */
  readonly #callers: Record<string, string>[] = [];
  #renewals = 0;

  static async create({ namespace, defer }: Scene): Promise<Population> {
    // Without a Node object, the pods would be collected as orphans.
    await api.create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: namespace },
      spec: { unschedulable: true },
    });
    defer(() => api.delete(path('nodes', '', namespace)));
    // No kubelet would end a grace period.
    defer(() => deleteAll(path('pods', namespace)));
    defer(() => deleteAll(path('leases', namespace)));
    await Promise.all(supportingObjects(namespace, {}).map(api.apply));
    const population = new Population(namespace);
    await until('pods to be admitted', () => api.create(population.#pod('probe'), '?dryRun=All'));
    return population;
  }

  private constructor(namespace: string) {
    this.#namespace = namespace;
  }

  get leases(): number {
    return this.#callers.length;
  }

  /** Each new pod holds one Lease. */
  async growTo(pods: number): Promise<void> {
    await inParallel(async () => {
      while (this.pods < pods) await this.addLeader();
    });
  }

  async addLeader(): Promise<Json> {
    const pod = await this.addPod();
    await this.#addLease(pod);
    return pod;
  }

  /** Adds Leases until there are that many. Without a holder they belong to no pod. */
  async fillTo(leases: number, holder?: Json): Promise<void> {
    await inParallel(async () => {
      while (this.leases < leases) await this.#addLease(holder);
    });
  }

  /** Renews the Leases in turn, at this rate or as fast as the machine allows. Gives how many it renewed. */
  async renew(perSecond: number, seconds: number): Promise<number> {
    const started = performance.now();
    const elapsed = (): number => (performance.now() - started) / 1000;
    let claimed = 0;
    let renewed = 0;
    await inParallel(async () => {
      for (let due; (due = claimed++ / perSecond) < seconds && elapsed() < seconds; renewed++) {
        const early = due - elapsed();
        if (early > 0) await sleep(early * 1000);
        await this.#renew(this.#renewals++ % this.leases);
      }
    });
    return renewed;
  }

  #renew(index: number): Promise<Json> {
    return api.call('PATCH', path('leases', this.#namespace, `lock-${index}`), {
      body: { spec: { renewTime: microTime() } },
      headers: { ...this.#callers[index], 'content-type': 'application/merge-patch+json' },
    });
  }

  #pod(name: string): Json {
    const pod = workloadObject(this.#namespace, {
      kind: 'Pod',
      mode: 'pre-stop',
      image: 'none',
      args: electorArgs({}),
    });
    pod.metadata.name = name;
    Object.assign(pod.spec, { nodeName: this.#namespace, tolerations: [{ operator: 'Exists' }] });
    return pod;
  }

  async addPod(): Promise<Json> {
    const pod = await api.create(this.#pod(`web-${this.pods++}`));
    const startedAt = pod.metadata.creationTimestamp;
    const statuses = (containers: Json[] | undefined, state: Json): Json =>
      containers?.map(({ name, image }) => ({
        name,
        image,
        imageID: image,
        ready: true,
        restartCount: 0,
        state,
      }));
    const status = {
      phase: 'Running',
      startTime: startedAt,
      initContainerStatuses: statuses(pod.spec.initContainers, {
        terminated: { exitCode: 0, reason: 'Completed', startedAt, finishedAt: startedAt },
      }),
      containerStatuses: statuses(pod.spec.containers, { running: { startedAt } }),
    };
    return api.patch(`${podPath(pod)}/status`, { status });
  }

  /** A pod's Lease is as the controller would leave it: labelled, and stamped by a write of that pod. */
  async #addLease(holder?: Json): Promise<void> {
    const index = this.leases;
    const name = `lock-${index}`;
    const headers = holder ? asPod(holder) : {};
    this.#callers.push(headers);
    const body = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name, labels: holder && WATCHED },
      spec: {
        holderIdentity: `${holder?.metadata.name ?? `stranger-of-${name}`}_${crypto.randomUUID()}`,
        leaseDurationSeconds: 3600,
        acquireTime: microTime(),
        renewTime: microTime(),
      },
    };
    const lease = await api.call('POST', path('leases', this.#namespace), { body, headers });
    // A busy webhook misses some writes. A stamp that came during the measurement would cost writes of the controller.
    if (holder && !stampOf(lease))
      await until(`the stamp of ${name}`, async () => stampOf(await this.#renew(index)));
  }
}
