import { isRetaken, stallsAfterMs } from './rules/vacancy.ts';
import { successorsOf } from '../handover/rules/successor.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import { SHIM_MANAGER } from '../model/names.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { Context } from '../controller/context.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

interface Vacancy {
  claim: Claim;
  since: number;
  /** When the holder was fenced or seen to end, which may be some time before the release. */
  idleSince: number;
  /** Whether it was this replica that reported the release, and so is to measure it. */
  reportedHere: Promise<boolean>;
  timer: NodeJS.Timeout;
}

/** Reports each release, and follows the lock until somebody takes it. */
export class Vacancies {
  readonly #context: Context;
  readonly #open = new Map<string, Vacancy>();

  constructor(context: Context) {
    this.#context = context;
  }

  open(claim: Claim, outcome: 'released' | 'would-release', finding: Finding): void {
    const key = lockKey(claim.locks[0]);
    this.#close(key);
    const reportedHere = this.#context.reporter.report(claim, outcome, finding);
    const timer = setInterval(() => this.#checkStall(key), stallsAfterMs(claim)).unref();
    const since = monotonicNow();
    const ended =
      finding.reason === 'fenced' ? undefined : this.#context.cache.pods.get(claim.pod.metadata.uid);
    this.#open.set(key, { claim, since, idleSince: ended?.runsChangedAt ?? since, reportedHere, timer });
    this.#follow(key);
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    if (before?.holder && after?.holder === '' && after.writer === SHIM_MANAGER) this.#openForShim(before);
    const lock = after ?? before;
    if (lock && this.#open.size > 0) this.#follow(lockKey(lock));
  }

  /** The controller reports a shim's release, since the kubelet drops a hook's output and the pod may not create Events. */
  #openForShim(held: Lock): void {
    const { cache, holders } = this.#context;
    const { claims } = holders.presume([held]);
    const claim = claims.find(({ pod }) => cache.fence?.pods?.[pod.metadata.uid]) ?? claims[0];
    if (claim) this.open(claim, 'released', { reason: 'fenced' });
  }

  #follow(key: string): void {
    const vacancy = this.#open.get(key);
    const election = this.#context.cache.locks.election(key);
    if (!vacancy || (election.length > 0 && !isRetaken(vacancy.claim, election))) return;
    this.#close(key);
    if (election.length === 0) return;
    const now = monotonicNow();
    const { mode } = vacancy.claim.settings;
    const { leaderless, gap } = this.#context.metrics;
    void vacancy.reportedHere.then((reportedHere) => {
      if (reportedHere) leaderless.observe({ mode }, (now - vacancy.since) / 1000);
      if (reportedHere && mode !== 'observe')
        gap.observe({ mode, via: 'release' }, (now - vacancy.idleSince) / 1000);
    });
  }

  #checkStall(key: string): void {
    const { cache, reporter } = this.#context;
    const claim = this.#open.get(key)?.claim;
    if (!claim) return;
    const successors = successorsOf(claim, cache.pods.all());
    // A workload that was scaled to zero is not waiting for a leader.
    if (successors.length === 0) this.#close(key);
    const running = successors.find((pod) => pod.status?.phase === 'Running');
    if (!running || claim.settings.mode === 'observe') return;
    void reporter.report(claim, 'stalled', { reason: 'stalled', detail: running.metadata.name }, running);
  }

  #close(key: string): void {
    clearInterval(this.#open.get(key)?.timer);
    this.#open.delete(key);
  }
}
