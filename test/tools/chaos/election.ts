/** One workload of a run, as the recorder sees it. */
import {
  api,
  electorArgs,
  electorImage,
  isReady,
  pathOf,
  supportingObjects,
  until,
  workloadObject,
  type Json,
} from '../../lab/index.ts';
import { RESTARTED_AT, type Recorder } from './recorder.ts';
import { waitOf, type Workload } from './workloads.ts';

/** Longer than the longest lease and drain together. */
const REPLACED_MS = 60_000;

export class Election {
  readonly workload: Workload;
  readonly recorder: Recorder;
  #manifest: Json;

  constructor(workload: Workload, recorder: Recorder) {
    this.workload = workload;
    this.recorder = recorder;
  }

  async deploy(): Promise<void> {
    const { namespace, facts } = this.recorder;
    const { locks, mode } = this.workload;
    const wait = waitOf(this.workload);
    if (wait) for (const lock of locks) facts.waitMs[lock] = wait * 1000;
    if (mode === 'pre-stop') facts.preStop.push(...locks);
    const options = { ...this.workload, args: electorArgs(this.workload), image: await electorImage() };
    await Promise.all(supportingObjects(namespace, options).map(api.apply));
    this.#manifest = await api.apply(workloadObject(namespace, options));
  }

  async remove(): Promise<void> {
    this.recorder.dismissed.add(this.workload.name);
    await api.delete(pathOf(this.#manifest));
  }

  pods(): Json[] {
    return [...this.recorder.pods.values()].filter((pod) => pod.metadata.labels.app === this.workload.name);
  }

  /** The ready pod that holds the lock and has written under it. */
  leader(lock = this.workload.locks[0] ?? ''): Json {
    const name = this.recorder.writer(lock);
    return this.pods().find((pod) => pod.metadata.name === name && isReady(pod));
  }

  standbys(): Json[] {
    const leader = this.leader();
    return this.pods().filter((pod) => isReady(pod) && pod !== leader);
  }

  isSettled(): boolean {
    return this.leader() !== undefined && this.standbys().length + 1 >= (this.workload.replicas ?? 2);
  }

  isStamped(): boolean {
    return this.isSettled() && this.workload.locks.every((lock) => this.recorder.stamped.has(lock));
  }

  /** The term of the newest write. It changes also when a restarted process resumes under the same name. */
  term(): string | undefined {
    return this.recorder.lastWrites.get(this.workload.locks[0] ?? '')?.term;
  }

  async replaced(term: string | undefined): Promise<void> {
    await until(`a new leader of ${this.workload.name}`, () => this.term() !== term, {
      timeout: REPLACED_MS,
    });
  }

  /** As `kubectl rollout restart`. */
  async restart(): Promise<void> {
    const version = new Date().toISOString();
    this.recorder.versions.set(this.workload.name, version);
    const metadata = { annotations: { [RESTARTED_AT]: version } };
    await api.patch(pathOf(this.#manifest), { spec: { template: { metadata } } });
  }
}
