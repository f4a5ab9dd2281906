/**
 * Times the shims of the run's pods from outside, by their processes. The time from a deletion to SIGTERM would
 * include the kubelet's own delays, which are long when it is stopped or the machine is busy.
 */
import { readdirSync } from 'node:fs';
import type { ShimRun } from './check/facts.ts';
import { allPids, harm, isInLab, read, unlessGone, type Harm } from './processes.ts';
import type { Recorder } from './recorder.ts';

const POLL_MS = 50;

interface Shim {
  podUid: string;
  run: ShimRun;
  firstSeen: number;
  starvedBefore: number;
}

/** The second field of schedstat is the time on a run queue, in nanoseconds. */
function starvedMs(pid: string): number {
  const threads = unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const waits = threads.map((thread) => Number(read(pid, `task/${thread}/schedstat`).split(' ')[1] ?? 0));
  return waits.reduce((sum, wait) => sum + wait, 0) / 1e6;
}

export class Shims implements Disposable {
  readonly #recorder: Recorder;
  readonly #running = new Map<string, Shim>();
  /** The processes that are no shim of this run, and will not become one. */
  #others = new Set<string>();
  readonly #timer = setInterval(() => this.#scan(), POLL_MS);

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** Gives whether the pod had a shim. */
  async harm(podUid: string, how: Harm, frozenMs: number): Promise<boolean> {
    this.#scan();
    const [pid, shim] = [...this.#running].find(([, each]) => each.podUid === podUid) ?? [];
    if (!pid || !shim) return false;
    const began = performance.now();
    const hit = await harm([pid], how, frozenMs);
    // The kubelet may have killed it meanwhile, at the end of its grace period.
    const until = this.#running.has(pid) ? performance.now() : shim.firstSeen + shim.run.livedMs;
    if (how === 'frozen') shim.run.frozenMs += Math.max(0, Math.round(until - began));
    return hit;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  #scan(): void {
    const pids = new Set(allPids());
    this.#others = this.#others.intersection(pids);
    for (const pid of pids.difference(this.#others)) if (!this.#running.has(pid)) this.#identify(pid);
    for (const [pid, shim] of this.#running) this.#time(pid, shim);
  }

  #identify(pid: string): void {
    const program = isInLab(pid) ? read(pid, 'comm').trim() : undefined;
    // A hook's process is runc until the moment that it starts.
    if (program?.startsWith('runc:')) return;
    if (program !== 'shim') return void this.#others.add(pid);

    const podUid = /LEASE_HANDOFF_POD_UID=([^\0]+)/.exec(read(pid, 'environ'))?.[1] ?? '';
    const pod = this.#recorder.pods.get(podUid);
    if (!pod) return;
    const waitMs = this.#recorder.facts.waitMs[`${pod.metadata.labels.app}.0`] ?? 0;
    const run = { pod: pod.metadata.name, livedMs: 0, starvedMs: 0, frozenMs: 0, waitMs };
    this.#recorder.facts.shims.push(run);
    this.#running.set(pid, { podUid, run, starvedBefore: starvedMs(pid), firstSeen: performance.now() });
  }

  #time(pid: string, { run, firstSeen, starvedBefore }: Shim): void {
    const now = performance.now();
    const starved = starvedMs(pid) - starvedBefore;
    // The command line is empty from the start of an exit, however late the parent collects it.
    // The process that a hook leaves behind has the hook's name until it has started.
    if (!read(pid, 'cmdline').includes('pre-stop')) return void this.#running.delete(pid);
    run.livedMs = Math.round(now - firstSeen);
    run.starvedMs = Math.max(run.starvedMs, Math.round(starved));
  }
}
