/** The moments of a handover, read from a test's history, for Leases and ConfigMap locks alike. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { until, type Change, type History, type Json, type Timings } from '../lab/index.ts';

export type LockKind = 'Lease' | 'ConfigMap';

export interface LockState extends Change {
  /** A Lease's spec, or the JSON in a ConfigMap's annotation. */
  record: Json;
  /** Empty while the lock is free. */
  holder: string;
}

/** Allows for a busy machine. Every bound that includes it is still far short of the lock's expiry. */
export const SLACK = 15;
/** For `until`: an unreleased lock of 137 s takes that, and two polls of up to 57 s, to change hands. */
export const UNTIL_EXPIRY = { timeout: 300_000 };

/** The longest that a standby sleeps between two tries, with the jitter of client-go and the Java clients. */
export const nextPoll = ([, , retryPeriod]: Timings): number => 2.2 * retryPeriod;

export class LockTimeline {
  readonly #history: History;
  readonly #kind: LockKind;
  readonly #name: string;

  constructor(history: History, kind: LockKind = 'Lease', name = 'lock') {
    this.#history = history;
    this.#kind = kind;
    this.#name = name;
  }

  /** Oldest first. */
  states(): LockState[] {
    return this.#history
      .changes(this.#kind === 'Lease' ? 'leases' : 'configmaps', this.#name)
      .map((change) => {
        const { spec, metadata } = change.object;
        const record = spec ?? JSON.parse(metadata.annotations['control-plane.alpha.kubernetes.io/leader']);
        return { ...change, record, holder: record.holderIdentity ?? '' };
      });
  }

  /** The first state in which the lock is free, if there was one. */
  release(): LockState | undefined {
    return this.states().find((state) => state.holder === '');
  }

  released(): Promise<LockState> {
    return until(`the release of the ${this.#kind}`, () => this.release());
  }

  /** Waits for the second holder's first write. */
  takenOver(): Promise<LockState> {
    const second = (): LockState | undefined =>
      this.states().find(({ holder }, _, [first]) => holder !== '' && holder !== first?.holder);
    return until(`another holder of the ${this.#kind}`, second, UNTIL_EXPIRY);
  }

  /** The first holder's last write. */
  lastRenewal(): LockState {
    const last = this.states().findLast(({ holder }, _, [first]) => holder === first?.holder);
    assert.ok(last, `Nobody has held the ${this.#kind}`);
    return last;
  }

  /** Waits for that many more writes, which shows that time has passed for the electors too. */
  async renewed(times: number): Promise<void> {
    const wanted = this.states().length + times;
    await until(`${times} renewals of the ${this.#kind}`, () => this.states().length >= wanted);
  }
}

/** Waits for the kubelet's first report that the pod's container has ended. */
export function exitReport(history: History, pod: Json): Promise<Change> {
  const reports = ({ object }: Change): boolean =>
    object.metadata.uid === pod.metadata.uid && object.status.containerStatuses?.[0].state.terminated;
  return until(`the report of the exit of ${pod.metadata.name}`, () => history.changes('pods').find(reports));
}

export interface Moment {
  at: number;
}

/** Waits for the pod to log this event. */
export const logged = (history: History, pod: Json, event: string): Promise<Moment & { fields: Json }> =>
  until(`${pod.metadata.name} to log ${event}`, () => history.logged(pod, event)[0], UNTIL_EXPIRY);

/** Prints the seconds between two moments, and checks them against the bounds that are given. */
export function measure(
  t: TestContext,
  what: string,
  [from, to]: [Moment, Moment],
  { atLeast = -Infinity, atMost = Infinity } = {},
): void {
  const seconds = (to.at - from.at) / 1000;
  t.diagnostic(`${what}: ${seconds.toFixed(2)} s`);
  assert.ok(seconds >= atLeast, `${what}: ${seconds} s, expected at least ${atLeast}`);
  assert.ok(seconds <= atMost, `${what}: ${seconds} s, expected at most ${atMost}`);
}

/** Checks that the lock was freed after the kubelet reported the pod's exit, and promptly. */
export async function assertReleasedAfterExit(
  t: TestContext,
  report: Change,
  lock: LockTimeline,
): Promise<LockState> {
  const release = await lock.released();
  assert.ok(release.revision > report.revision, 'The lock was freed before the exit was reported');
  measure(t, 'exit report to release', [report, release], { atMost: SLACK });
  return release;
}
