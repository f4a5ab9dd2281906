/** One side of a set-up: a Deployment in the lab, its ending, and what was seen of it. */
import {
  api,
  callPod,
  deletePod,
  evictPod,
  isReady,
  PRODUCT,
  signalContainer,
  supportingObjects,
  until,
  workloadObject,
  type History,
  type Json,
  type LogLine,
  type Write,
} from '../../lab/index.ts';
import { electorOptions, NEXT_VERSION, type Variant } from './manifests.ts';
import { rollsOut, type SetUp } from './set-up.ts';
import type { Outcome, Run } from './verdict.ts';

const appStatus = (pod: Json): Json =>
  pod?.status.containerStatuses?.find(({ name }: Json) => name === 'app');

export class Side {
  readonly #setUp: SetUp;
  readonly #variant: Variant;
  readonly #namespace: string;
  readonly #history: History;
  #ended?: { at: number; leader: Json; term: string };
  #settled = false;

  constructor(setUp: SetUp, variant: Variant, namespace: string, history: History) {
    this.#setUp = setUp;
    this.#variant = variant;
    this.#namespace = namespace;
    this.#history = history;
  }

  async deploy(replicas = this.#setUp.replicas): Promise<void> {
    const options = { ...electorOptions(this.#setUp, this.#variant), replicas };
    await Promise.all(supportingObjects(this.#namespace, options).map(api.apply));
    await api.apply(workloadObject(this.#namespace, options));
  }

  hasLeader(writes: Write[]): boolean {
    return this.#leader(writes) !== undefined;
  }

  /** Whether it is ready for its ending. `writes` are those of its namespace. */
  isLed(writes: Write[]): boolean {
    return this.#allRun() && this.hasLeader(writes);
  }

  /** Does nothing to a side that has no leader. */
  async end(): Promise<void> {
    const probe = () => this.#allRun() && this.#leader(this.#history.writes());
    const found = await until('a leader', probe, { timeout: 10_000, every: 500 }).catch(() => undefined);
    if (!found) return;
    const { leader } = found;
    this.#ended = { ...found, at: Date.now() };
    const next = electorOptions(this.#setUp, { ...this.#variant, next: true });
    const rollOut = (): Promise<Json> => api.apply(workloadObject(this.#namespace, next));
    const crash = (): Promise<string> => callPod(leader, '/exit?code=1');
    await {
      delete: () => deletePod(leader),
      evict: () => evictPod(leader),
      rollout: rollOut,
      'renamed-lock': rollOut,
      'forced-delete': () => deletePod(leader, { gracePeriodSeconds: 0 }),
      crash,
      'crash-beside-proxy': crash,
      'crash-beside-worker': crash,
      disaster: async () => {},
      'failed-probe': () => callPod(leader, '/fail'),
      frozen: () => signalContainer(leader, 'STOP', { container: 'app' }),
    }[this.#setUp.ending]();
  }

  /** Whether there is nothing more to wait for. */
  isOver(writes: Write[]): boolean {
    if (!this.#ended || this.#settled) return true;
    const { leader, term } = this.#ended;
    const now = this.#history.pod(leader);
    const hasEnded = !now || appStatus(now).restartCount > appStatus(leader).restartCount;
    const successor = this.#leader(writes);
    const onlyNew = this.#pods().length === this.#setUp.replicas && this.#allRun();
    return (this.#settled = hasEnded && onlyNew && successor !== undefined && successor.term !== term);
  }

  outcome(): Outcome {
    const pods = Map.groupBy(
      this.#history.changes('pods').filter(({ object }) => this.#owns(object)),
      ({ object }) => object.metadata.uid,
    );
    const accepted = new Map<number, number>();
    const runs: Run[] = [];
    for (const changes of pods.values()) {
      const pod = changes.at(-1)!.object;
      const logs = this.#history.logs(pod);
      for (const { fields, at } of logs)
        if (fields.msg === 'write-accepted') accepted.set(Number(fields.revision), at);
      const deletedAt = changes.find(({ object }) => object.metadata.deletionTimestamp)?.at;
      for (const lines of Map.groupBy(logs, ({ container, run }) => `${container}/${run}`).values()) {
        const run = this.#run(pod, lines);
        if (!run) continue;
        const previous = runs.findLast((other) => other.pod === run.pod && other.container === run.container);
        runs.push({ ...run, deletedAt, dueAt: previous?.lastAt ?? changes[0]!.at });
      }
    }
    const to = Date.now();
    // The app's log dates a write better than a watch, which lags on a busy machine.
    const writes = this.#own(this.#history.writes()).map((write) => ({
      ...write,
      at: accepted.get(write.revision) ?? write.at,
    }));
    const started = this.#settled || (this.#ended !== undefined && this.#allRun());
    const hooked = JSON.stringify(this.#ended?.leader.spec ?? '').includes('lease-handoff');
    const freed = this.#history.releases(this.#variant.name).some(({ by }) => by === PRODUCT);
    return { started, hooked, freed, settled: this.#settled, from: this.#ended?.at ?? to, to, writes, runs };
  }

  /** Nothing for a container that is not the test app's. */
  #run(pod: Json, lines: LogLine[]): Omit<Run, 'dueAt'> | undefined {
    const logged = (msg: string): LogLine[] => lines.filter(({ fields }) => fields.msg === msg);
    const [started] = logged('started');
    if (!started) return undefined;
    const { container } = started;
    const leader = this.#ended?.leader;
    const frozen =
      this.#setUp.ending === 'frozen' &&
      pod.metadata.uid === leader?.metadata.uid &&
      container === 'app' &&
      started.run === appStatus(leader).restartCount;
    return {
      pod: pod.metadata.name,
      container,
      native: pod.spec.initContainers?.some(({ name }: Json) => name === container) ?? false,
      terms: logged('leading').map(({ fields }) => fields.term),
      startedAt: started.at,
      exited: logged('exit').length > 0,
      frozen,
      ...(frozen ? this.#kill(pod) : { sigtermAt: logged('sigterm')[0]?.at, lastAt: lines.at(-1)!.at }),
    };
  }

  #kill(pod: Json): Pick<Run, 'sigtermAt' | 'lastAt'> {
    const event = this.#history
      .events('Killing')
      .find((each) => each.involvedObject.uid === pod.metadata.uid);
    const { state, lastState } = appStatus(pod);
    const end = state.terminated ?? lastState?.terminated;
    return {
      sigtermAt: event && Date.parse(event.firstTimestamp),
      lastAt: end ? Date.parse(end.finishedAt) : Date.now(),
    };
  }

  #owns(pod: Json): boolean {
    return pod.metadata.labels?.app === this.#variant.name;
  }

  #own(writes: Write[]): Write[] {
    return writes.filter(({ pod }) => pod.startsWith(`${this.#variant.name}-`));
  }

  #pods(): Json[] {
    return this.#history.current('pods').filter((pod) => this.#owns(pod));
  }

  #allRun(): boolean {
    const next = this.#ended !== undefined && rollsOut(this.#setUp);
    const wanted = this.#pods().filter((pod) => isReady(pod) && NEXT_VERSION in pod.metadata.labels === next);
    return wanted.length >= this.#setUp.replicas;
  }

  #leader(writes: Write[]): { leader: Json; term: string } | undefined {
    const write = this.#own(writes).at(-1);
    const leader = this.#pods().find(({ metadata }) => metadata.name === write?.pod);
    return write && leader && { leader, term: write.term };
  }
}
