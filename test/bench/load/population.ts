/** Pods on a node that has no kubelet, and Leases that the benchmark renews. */
import {
  api,
  electorArgs,
  path,
  podPath,
  sleep,
  supportingObjects,
  until,
  workloadObject,
  type Json,
  type Scene,
} from '../../lab/index.ts';

/** One Lease in five has an enrolled holder. */
export const LEASES_PER_POD = 5;
const CALLS_AT_ONCE = 8;

const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

function inParallel(worker: () => Promise<void>): Promise<unknown> {
  return Promise.all(Array.from({ length: CALLS_AT_ONCE }, worker));
}

export class Population {
  pods = 0;
  readonly #namespace: string;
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
    defer(() => api.delete(path('pods', namespace), { gracePeriodSeconds: 0 }));
    await Promise.all(supportingObjects(namespace, {}).map(api.apply));
    const population = new Population(namespace);
    await until('pods to be admitted', () => api.create(population.#pod('probe'), '?dryRun=All'));
    return population;
  }

  private constructor(namespace: string) {
    this.#namespace = namespace;
  }

  get leases(): number {
    return this.pods * LEASES_PER_POD;
  }

  async growTo(pods: number): Promise<void> {
    await inParallel(async () => {
      while (this.pods < pods) await this.#add(this.pods++);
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
        if (due > elapsed()) await sleep((due - elapsed()) * 1000);
        const lease = path('leases', this.#namespace, `lock-${this.#renewals++ % this.leases}`);
        await api.patch(lease, { spec: { renewTime: microTime() } });
      }
    });
    return renewed;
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

  async #add(index: number): Promise<void> {
    const pod = await api.create(this.#pod(`web-${index}`));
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
    await api.patch(`${podPath(pod)}/status`, { status });

    for (let i = 0; i < LEASES_PER_POD; i++) {
      const holder = i === 0 ? pod.metadata.name : `stranger-${index}-${i}`;
      await api.create({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: `lock-${index * LEASES_PER_POD + i}`, namespace: this.#namespace },
        spec: {
          holderIdentity: `${holder}_${crypto.randomUUID()}`,
          leaseDurationSeconds: 3600,
          acquireTime: microTime(),
          renewTime: microTime(),
        },
      });
    }
  }
}
