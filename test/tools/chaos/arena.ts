/** A namespace with elections in it, recorded from the start. Chaos and the soak both run in one. */
import { randomBytes } from 'node:crypto';
import {
  api,
  checkSize,
  cluster,
  path,
  product,
  startLab,
  until,
  useTemporaryLab,
  whyNoLab,
} from '../../lab/index.ts';
import { churn, type Churn } from './churn.ts';
import { Election } from './election.ts';
import { awaitLeaks } from './leftovers.ts';
import { Recorder } from './recorder.ts';
import { Shims } from './shims.ts';
import type { Workload } from './workloads.ts';

const SLOW = { timeout: 180_000, every: 500 };

/** Uses the lab that LAB names, with its install, if that is up. Otherwise it starts one. */
export async function prepareLab(): Promise<void> {
  const obstacle = whyNoLab();
  if (obstacle) {
    console.error(`Cannot run: ${obstacle}.`);
    process.exit(2);
  }
  await useTemporaryLab();
  if ((await cluster.isUp()) && (await product.pods()).length > 0) {
    checkSize();
    await product.ready();
  } else await startLab({ progress: console.log });
}

export class Arena implements AsyncDisposable {
  readonly namespace = `arena-${randomBytes(3).toString('hex')}`;
  readonly recorder = new Recorder(this.namespace);
  readonly #shims = new Shims(this.recorder);
  readonly #elections: Election[];

  constructor(workloads: Workload[]) {
    this.#elections = workloads.map((workload) => new Election(workload, this.recorder));
  }

  async open(): Promise<void> {
    await api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } });
    await this.recorder.start();
    for (const election of this.#elections) await election.deploy();
    await until('every election to have a leader', () => this.#leaderless().length === 0, SLOW);
  }

  /** Ends leaders until the signal. */
  async churn(options: Omit<Churn, 'shims'>): Promise<void> {
    const run = (election: Election): Promise<void> =>
      churn(election, {
        ...options,
        shims: this.#shims,
        random: options.random.stream(election.workload.name),
      });
    await Promise.all(this.#elections.map(run));
  }

  /** Lets everything come to rest, and notes what does not. */
  async settle(): Promise<void> {
    const { facts } = this.recorder;
    await until('a leader for every lock', () => this.#leaderless().length === 0, SLOW).catch(() => {
      facts.leaderless.push(...this.#leaderless());
    });
    facts.leaks = await awaitLeaks(this.namespace, () => this.#leaders());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#shims[Symbol.dispose]();
    this.recorder[Symbol.dispose]();
    await api.delete(path('namespaces', '', this.namespace));
  }

  /** Their UIDs. */
  #leaders(): string[] {
    return this.#elections.flatMap((election) =>
      election.workload.locks.flatMap((lock) => election.leader(lock)?.metadata.uid ?? []),
    );
  }

  #leaderless(): string[] {
    return this.#elections.flatMap((election) =>
      election.workload.locks.filter((lock) => !election.leader(lock)),
    );
  }
}
