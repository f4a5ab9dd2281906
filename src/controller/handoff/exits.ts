/** Frees the locks of a pod whose process has ended. */
import { decideExit } from '../../core/handoff/exit.ts';
import { releasePatch } from '../../core/handoff/release.ts';
import { type Claim, unnamedClaimOf } from '../../core/holder/claim.ts';
import type { Lock } from '../../core/locks/lock.ts';
import { isFinished } from '../../core/pods.ts';
import type { Finding } from '../../core/reasons/index.ts';
import { unless } from '../../kube/errors.ts';
import { LOCKS, pathOf } from '../../kube/paths.ts';
import type { KnownPod } from '../cache/pods.ts';
import type { Context } from '../context.ts';
import type { Vacancies } from './vacancies.ts';

const AFTER_CONFLICT_MS = 20;

export class Exits {
  readonly #context: Context;
  readonly #vacancies: Vacancies;

  constructor(context: Context, vacancies: Vacancies) {
    this.#context = context;
    this.#vacancies = vacancies;
  }

  async reconcile(uid: string): Promise<number | undefined> {
    const known = this.#context.cache.pods.get(uid);
    if (!known) return undefined;
    const claims = this.#context.holdings.claims(known);
    const delays = await Promise.all(claims.map((claim) => this.#consider(claim, known)));
    await this.#explainUnnamed(known);
    const wanted = delays.filter((delay) => delay !== undefined);
    return wanted.length > 0 ? Math.min(...wanted) : undefined;
  }

  /** Otherwise a labelled leader that lacks the `locks` annotation would end without a word. */
  async #explainUnnamed(known: KnownPod): Promise<void> {
    const { cache, holdings, reporter } = this.#context;
    if (!isFinished(known.pod)) return;
    for (const election of cache.locks.namingPod(known.pod)) {
      const claim = unnamedClaimOf(known, election);
      if (!claim?.obstacle || reporter.hasReported(claim, 'not-released', claim.obstacle)) continue;
      const verdict = decideExit({ ...claim, obstacle: undefined }, known, Date.now());
      if (verdict?.action !== 'release' || (await holdings.upheld([claim], 'cache')).length === 0) continue;
      await reporter.report(claim, 'not-released', claim.obstacle);
    }
  }

  /** The cache only says when to look. This runs at every renewal, and then makes no call. */
  async #consider(claim: Claim, known: KnownPod): Promise<number | undefined> {
    const verdict = decideExit(claim, known, Date.now());
    if (!verdict || verdict.action === 'wait') return verdict?.ms;
    const outcome = verdict.action === 'keep' ? 'not-released' : 'would-release';
    return this.#context.reporter.hasReported(claim, outcome, verdict) ? undefined : this.#decide(claim);
  }

  async #decide({ pod, locks }: Claim): Promise<number | undefined> {
    const { holdings, reporter } = this.#context;
    // The lock comes first, so that the pod's status is no older than the write that it is to account for.
    const election = await holdings.readElection(locks[0]);
    const known = await holdings.readPod(pod.metadata.uid, pod.metadata);
    const [claim] = known ? holdings.claims(known, [election]) : [];
    const verdict = known && claim && decideExit(claim, known, Date.now());
    if (!claim || !verdict || verdict.action === 'wait')
      return verdict?.action === 'wait' ? verdict.ms : undefined;

    const refusal = verdict.action === 'keep' ? verdict : await holdings.objectionToRelease(claim);
    if (!refusal) return this.#release(claim, verdict);
    await reporter.report(claim, 'not-released', refusal);
    return undefined;
  }

  async #release(claim: Claim, finding: Finding): Promise<number | undefined> {
    if (claim.settings.mode === 'observe') {
      this.#vacancies.open(claim, 'would-release', finding);
      return undefined;
    }
    // No transaction spans a multilock. A dry run rules out the refusals that would leave it half free, and
    // after any other failure the half that still names the holder is a claim of its own.
    const rounds = claim.locks.length > 1 ? ['All', undefined] : [undefined];
    for (const dryRun of rounds) {
      for (const lock of claim.locks) if (!(await this.#write(lock, claim, dryRun))) return AFTER_CONFLICT_MS;
    }
    this.#vacancies.open(claim, 'released', finding);
    return undefined;
  }

  #write(lock: Lock, { settings }: Claim, dryRun: string | undefined): Promise<unknown> {
    const patch = releasePatch(lock, settings.clear, Date.now());
    return unless(
      [404, 409],
      this.#context.api.patch(pathOf(LOCKS[lock.kind], lock), patch, { query: { dryRun } }),
    );
  }
}
