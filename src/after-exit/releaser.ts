/**
 * Frees the locks of a pod whose process has ended, as rules/exit.ts decides. Every release rests on uncached reads and
 * carries the resourceVersion that was read, so it fails if anybody has written the lock since.
 */
import { decideFor } from '../handover/rules/exit.ts';
import { releasePatch } from '../model/locks/release.ts';
import type { Claim } from '../holder/rules/claim.ts';
import type { Lock } from '../model/locks/lock.ts';
import type { Finding } from '../model/reasons/index.ts';
import { unless } from '../cluster/client/errors.ts';
import { LOCKS, pathOf } from '../cluster/client/paths.ts';
import type { Context } from '../controller/context.ts';
import type { Vacancies } from '../observe/vacancies.ts';
import { instant } from '../cluster/client/clock.ts';

const AFTER_CONFLICT_MS = 20;

export class Exits {
  readonly #context: Context;
  readonly #vacancies: Vacancies;

  constructor(context: Context, vacancies: Vacancies) {
    this.#context = context;
    this.#vacancies = vacancies;
  }

  /** This runs at every renewal, so it calls the API only if the cache suggests something to do or to report. */
  async reconcile(key: string): Promise<number | undefined> {
    const { cache, holders } = this.#context;
    const { claims } = holders.presume(cache.locks.election(key));
    const delays = await Promise.all(claims.map((claim) => this.#consider(claim)));
    const wanted = delays.filter((delay) => delay !== undefined);
    return wanted.length > 0 ? Math.min(...wanted) : undefined;
  }

  async #consider(claim: Claim): Promise<number | undefined> {
    const { cache, reporter } = this.#context;
    const known = cache.pods.get(claim.pod.metadata.uid);
    const verdict = known && decideFor(claim, known, instant());
    if (!verdict || verdict.action === 'wait') return verdict?.ms;
    const outcome = verdict.action === 'keep' ? 'not-released' : 'would-release';
    // A cached rival may lack the right to write the lock. Only an access review shows that, so always look again.
    const isSettled = verdict.reason !== 'rival-pod' && reporter.hasReported(claim, outcome, verdict);
    return isSettled ? undefined : this.#decide(claim);
  }

  async #decide({ pod, locks }: Claim): Promise<number | undefined> {
    const { holders, reporter } = this.#context;
    // Read the lock first. A pod status older than the lock could miss the restarted container that wrote it.
    const election = await holders.readElection(locks[0], pod.metadata.uid);
    const known = await holders.readPod(pod.metadata.uid, pod.metadata);
    const [claim] = known ? await holders.judge(known, 'certain', [election]) : [];
    const verdict = known && claim && decideFor(claim, known, instant());
    if (!claim || !verdict) return undefined;
    if (verdict.action === 'wait') return verdict.ms;
    if (verdict.action === 'release') return this.#release(claim, verdict);
    await reporter.report(claim, 'not-released', verdict);
    return undefined;
  }

  async #release(claim: Claim, finding: Finding): Promise<number | undefined> {
    if (claim.settings.mode === 'observe') {
      this.#vacancies.open(claim, 'would-release', finding);
      return undefined;
    }
    // No transaction spans the two halves of a multilock, so dry runs first show that both writes are allowed. If the
    // second still fails, its half names the holder and is released in the next round.
    const rounds = claim.locks.length > 1 ? ['All', undefined] : [undefined];
    for (const dryRun of rounds) {
      for (const lock of claim.locks) if (!(await this.#write(lock, claim, dryRun))) return AFTER_CONFLICT_MS;
    }
    this.#vacancies.open(claim, 'released', finding);
    return undefined;
  }

  #write(lock: Lock, { pod, settings }: Claim, dryRun: string | undefined): Promise<unknown> {
    const { api, holders } = this.#context;
    const patch = releasePatch(lock, settings.clear, Date.now());
    const path = pathOf(LOCKS[lock.kind], lock);
    return holders.turns.take(pod.metadata.uid, () =>
      unless([404, 409], api.patch(path, patch, { query: { dryRun } })),
    );
  }
}
