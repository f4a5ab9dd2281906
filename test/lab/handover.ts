/** One change of leader, as the history saw it. The demo and the benchmark take their times from here. */
import { holderOf, isOffer, type Change, type History, type Release } from './history.ts';
import type { Json } from './settings.ts';
import { until, type WaitOptions } from './wait.ts';
import { twoWriters, type Write } from './writes.ts';

export class Handover {
  readonly leader: Json;
  /** In milliseconds since the epoch. */
  readonly startedAt = Date.now();
  readonly #history: History;
  readonly #lock: string;
  readonly #lease: Json;
  readonly #lastWrite: Write;

  /** Make it just before the call that ends the leader. */
  constructor(history: History, leader: Json, lock = 'lock') {
    const lastWrite = history.writes(lock).at(-1);
    if (!lastWrite || lastWrite.pod !== leader.metadata.name) {
      throw new Error(`${leader.metadata.name} does not lead ${lock}`);
    }
    this.leader = leader;
    this.#history = history;
    this.#lock = lock;
    this.#lease = history.lease(lock);
    this.#lastWrite = lastWrite;
  }

  /** The first change that shows the leader's pod as being deleted. */
  deletion(): Change | undefined {
    return this.#history
      .changes('pods', this.leader.metadata.name)
      .find(({ object }) => object.metadata.deletionTimestamp);
  }

  /** The change that removes the leader's pod. A rollout or a drain is over only then. */
  removal(): Change | undefined {
    return this.#history.changes('pods', this.leader.metadata.name).find(({ type }) => type === 'DELETED');
  }

  offer(): Change | undefined {
    return this.#history
      .changes('leases', this.#lock)
      .find((change) => this.#isLater(change) && isOffer(change.object));
  }

  release(): Release | undefined {
    return this.#history
      .releases(this.#lock)
      .find((release) => this.#isLater(release) && release.from === holderOf(this.#lease));
  }

  /** The first change to another holder. An old leader that takes its lock back is no successor. */
  succession(): Change | undefined {
    return this.#history
      .changes('leases', this.#lock)
      .find(
        (change) => this.#isLater(change) && !['', holderOf(this.#lease)].includes(holderOf(change.object)),
      );
  }

  /** The accepted writes of the old leader's term, and of the terms after it. */
  writes(): { old: Write[]; next: Write[] } {
    const { term, revision } = this.#lastWrite;
    const all = this.#history.writes(this.#lock);
    return {
      old: all.filter((write) => write.term === term),
      next: all.filter((write) => write.term !== term && write.revision > revision),
    };
  }

  /** When the old leader's last accepted write was answered, and when its successor's first was. NaN for one that is missing. */
  gap(): { from: number; to: number } {
    const { old, next } = this.writes();
    return { from: this.#answeredAt(old.at(-1)), to: this.#answeredAt(next[0]) };
  }

  /** How many milliseconds the successor's winning try took: its read, and its write, which the webhook may have held. */
  takeover(): number {
    const [first] = this.writes().next;
    const led = this.#loggedAt(first, ({ msg, term }) => msg === 'leading' && term === first?.term);
    // client-go reads the clock for acquireTime at the start of a try.
    return (led ?? NaN) - Date.parse(this.succession()?.object.spec.acquireTime);
  }

  /** Waits until the old leader has exited and its successor has written, so that `overlaps` is final. */
  async finished(wait?: WaitOptions): Promise<Change> {
    const { name } = this.leader.metadata;
    const succession = await until(`a successor to ${name}`, () => this.succession(), wait);
    const exited = (): boolean =>
      !this.#history.pod(this.leader) || this.#history.logged(this.leader, 'exit').length > 0;
    await until(`${name} to exit`, exited, wait);
    await until(`the first write of the successor to ${name}`, () => this.writes().next.length, wait);
    await this.#history.catchUp('configmaps');
    if (this.#history.gaps.has('configmaps')) throw new Error('Some writes were not recorded');
    return succession;
  }

  /** How many writes were accepted after a later leader's first. Any is two writers. */
  overlaps(): number {
    const { old, next } = this.writes();
    return twoWriters([...old, ...next]).length;
  }

  /** A busy watch delivers writes in bunches, which would make a short gap look like none. So the writer's own word comes first. */
  #answeredAt(write: Write | undefined): number {
    const isIt = ({ msg, revision }: Json): boolean =>
      msg === 'write-accepted' && Number(revision) === write?.revision;
    return this.#loggedAt(write, isIt) ?? write?.at ?? NaN;
  }

  /** The time that the pod behind this write gives in a line of its log. */
  #loggedAt(write: Write | undefined, matches: (fields: Json) => boolean): number | undefined {
    const pod = write && this.#history.changes('pods', write.pod).at(-1)?.object;
    const line = pod && this.#history.logs(pod).find(({ fields }) => matches(fields));
    return line && Date.parse(line.fields.time);
  }

  #isLater({ revision }: Change): boolean {
    return revision > Number(this.#lease.metadata.resourceVersion);
  }
}
