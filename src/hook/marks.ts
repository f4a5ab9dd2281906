/**
 * Answers a mark: the annotation by which a shim's preStop hook asks for its pod to be fenced. A pod is fenced only if
 * uncached reads show that it is being deleted and holds the marked Lease. Nothing is released here, and no answer is
 * promised in time: a shim that gets no proof of the fence releases nothing, and the lock is freed after exit.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Mark, parseMark, whyNoFence, whyNotNow } from '../handover/rules/mark.ts';
import { planLeader } from '../handover/rules/leader.ts';
import { declinePatch, unmarkPatch } from '../model/locks/release.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { claimBy } from '../holder/rules/owner.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import type { Finding, Reason } from '../model/reasons/index.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEASES, pathOf } from '../cluster/client/paths.ts';
import type { Context } from '../controller/context.ts';
import { planEntry } from '../fence/entry.ts';
import { instant } from '../cluster/client/clock.ts';
import { toMonotonic } from '../model/time.ts';
import { whyFenceIsPointless } from '../offer/successors.ts';

/** A shim waits for 1.5 s at most, so after this time its mark can be removed, whatever its clock says. */
const MARK_LIFE_MS = 3000;
const TRIES = 5;
/** No replica will fence such a pod, so its shim is told not to wait. A liveness kill runs the hook without a deletion. */
const FINAL: Reason[] = ['not-deleting', 'no-successor', 'successor-blocked'];

/** Handles each mark once: raises the fence or declines, and later removes the mark if the shim has left it. */
export class Marks {
  readonly #context: Context;
  readonly #open = new Set<string>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** This bypasses the work queues, because the shim is waiting. */
  notice(lock: Lock): void {
    if (lock.mark === undefined || lock.protection) return;
    const key = `${lock.uid}/${lock.mark}`;
    if (this.#open.has(key)) return;
    this.#open.add(key);
    void this.#answer(lock, parseMark(lock.mark))
      .catch((error: unknown) => this.#warn(lock, error, 'could not remove a mark'))
      .finally(() => this.#open.delete(key));
  }

  async #answer(lock: Lock, mark: Mark | undefined): Promise<void> {
    const expiry = sleep(MARK_LIFE_MS, undefined, { ref: false });
    const claim = mark && this.#claimTo(lock, mark);
    const refusal =
      claim &&
      (await this.#raise(lock, mark, claim).catch((error: unknown): Finding => {
        this.#warn(lock, error, 'could not raise the fence');
        return { reason: 'fence-failed' };
      }));
    if (refusal && FINAL.includes(refusal.reason)) await this.#whileMarked(lock, declinePatch);
    // Report a failure only once the shim has finished, since the other replica may have raised the fence.
    await expiry;
    if (claim && !mark.asksToWait) await this.#reportFailure(claim, mark, refusal);
    await this.#whileMarked(lock, unmarkPatch);
  }

  #claimTo(lock: Lock, { podUid }: Mark): Claim | undefined {
    const { cache, holders } = this.#context;
    return claimBy(holders.presume(cache.locks.election(lockKey(lock))), podUid);
  }

  async #raise(lock: Lock, mark: Mark, claim: Claim): Promise<Finding | undefined> {
    const { cache, fence, holders, config } = this.#context;
    const cached = cache.pods.get(mark.podUid);
    if (!cached || fence.isFenced(mark.podUid)) return undefined;
    // Read the pod uncached, because the mark can arrive before the watch shows the deletion.
    const known = await holders.readPod(mark.podUid, cached.pod.metadata);
    if (!known || known.goneAt !== undefined) return { reason: 'no-termination' };
    const early = whyNotNow({ mark, pod: known.pod, inPlace: fence.inPlace, now: Date.now() });
    if (early ?? mark.asksToWait) return early;

    const [plan, pointless] = await Promise.all([
      planEntry(this.#context, known),
      whyFenceIsPointless(this.#context, claim),
    ]);
    if (plan.type === 'refused') return plan.finding;
    const leader = planLeader(plan.claims, config.preStop.enabled);
    const refusal = whyNoFence({
      mark,
      lock,
      pod: known.pod,
      leader,
      inPlace: fence.inPlace,
      now: Date.now(),
    });
    return (
      refusal ?? pointless ?? fence.raise(mark.podUid, plan.entry, toMonotonic(mark.deadline, instant()))
    );
  }

  async #reportFailure(claim: Claim, mark: Mark, refusal: Finding | undefined): Promise<void> {
    const { fence, reporter } = this.#context;
    const stillHeld = this.#claimTo(claim.locks[0], mark) !== undefined;
    if (fence.isFenced(mark.podUid)) {
      if (stillHeld) await reporter.report(claim, 'not-released', { reason: 'no-proof' });
    } else if (refusal && (stillHeld || refusal.reason !== 'not-deleting')) {
      // A failed handoff is reported even if the lock has been freed since. A liveness kill is no failure then.
      await reporter.report(claim, 'not-released', refusal);
    }
  }

  async #whileMarked(marked: Lock, patchFor: (lock: Lock) => object): Promise<void> {
    const { api, cache, holders } = this.#context;
    let election = cache.locks.election(lockKey(marked));
    for (let i = 0; i < TRIES; i++) {
      const lock = election.find(({ mark }) => mark === marked.mark);
      if (!lock || (await unless([404, 409], api.patch(pathOf(LEASES, lock), patchFor(lock))))) return;
      election = await holders.readElection(marked);
    }
  }

  #warn(lock: Lock, error: unknown, message: string): void {
    this.#context.log.warn({ lock: lockKey(lock), cause: (error as Error).message }, message);
  }
}
