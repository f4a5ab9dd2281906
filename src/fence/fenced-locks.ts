/**
 * Frees what a fenced pod still holds, since it can renew nothing. Its shim or a successor's bid usually comes first.
 * This covers the pod's other offered locks, a shim that has died, and a release that the fence has refused because
 * another webhook edited it.
 */
import type { Context } from '../controller/context.ts';
import { Queue } from '../cluster/queue.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { planLeader } from '../handover/rules/leader.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEASES, pathOf } from '../cluster/client/paths.ts';
import { type Lock, lockKey } from '../model/locks/lock.ts';
import { releasePatch } from '../model/locks/release.ts';
import { isDeleting } from '../model/pods.ts';
import { withdrawPatch } from '../model/locks/offer.ts';
import type { Vacancies } from '../observe/vacancies.ts';
import { planEntry } from './entry.ts';

/** As long as a shim takes at most. */
const DEFER_MS = 1500;
const PROOF_MS = 3000;
const RETRY_MS = 1000;

interface Fenced {
  dueAt: number;
  /** The keys of the locks that a successor has bid on. With one, the other locks are due at once. */
  bidOn: Set<string>;
}

export class FencedLocks {
  /** It takes a pod's UID. */
  readonly queue: Queue;
  readonly #context: Context;
  readonly #vacancies: Pick<Vacancies, 'open'>;
  readonly #fenced = new Map<string, Fenced>();

  constructor(context: Context, vacancies: Pick<Vacancies, 'open'>) {
    this.#context = context;
    this.#vacancies = vacancies;
    this.queue = new Queue((uid) => this.reconcile(uid), context.log.child({ work: 'fenced' }));
  }

  resync(): void {
    const entries = Object.keys(this.#context.cache.fence?.pods ?? {});
    for (const uid of new Set([...entries, ...this.#fenced.keys()])) this.queue.add(uid);
  }

  /** The pod is proven to be fenced, and a successor is about to take this lock. */
  onBid(uid: string, lock: Lock): void {
    this.#stateOf(uid).bidOn.add(lockKey(lock));
    this.queue.add(uid);
  }

  async reconcile(uid: string): Promise<number | undefined> {
    if (!this.#context.fence.isFenced(uid)) {
      this.#fenced.delete(uid);
      return undefined;
    }
    const { dueAt, bidOn } = this.#stateOf(uid);
    const held = this.#heldBy(uid);
    const ms = dueAt - monotonicNow();
    const due = held.filter((lock) => ms <= 0 || (bidOn.size > 0 && !bidOn.has(lockKey(lock))));
    if (due.length > 0 && (await this.#free(uid, due))) return RETRY_MS;
    return held.length > due.length ? ms : undefined;
  }

  #stateOf(uid: string): Fenced {
    const state = this.#fenced.get(uid) ?? { dueAt: monotonicNow() + DEFER_MS, bidOn: new Set() };
    this.#fenced.set(uid, state);
    return state;
  }

  #heldBy(uid: string): Lock[] {
    const { pods, locks } = this.#context.cache;
    const known = pods.get(uid);
    const leases = known ? locks.keysPointingTo(known.pod).flatMap((key) => locks.lease(key) ?? []) : [];
    return leases.filter(({ stamp }) => stamp?.type === 'pod' && stamp.writer === uid);
  }

  /** Resolves to whether another try may do more. An offer that cannot be released goes back to its holder. */
  async #free(uid: string, locks: Lock[]): Promise<boolean> {
    const { api, fence } = this.#context;
    const claims = await this.#releasable(uid);
    const isProven = claims.length > 0 && (await fence.prove(uid, monotonicNow() + PROOF_MS));
    let again = claims.length > 0 && !isProven;
    for (const found of locks) {
      const claim = isProven ? claims.find(({ locks }) => locks[0].uid === found.uid) : undefined;
      // The version that was judged, which may be newer than the one that was found due.
      const lock = claim?.locks[0] ?? found;
      if (!claim && lock.offer !== 'open') continue;
      const patch = claim ? releasePatch(lock, claim.settings.clear, Date.now()) : withdrawPatch(lock);
      const written = await unless([404, 409], api.patch(pathOf(LEASES, lock), patch));
      if (written && claim) this.#vacancies.open(claim, 'released', { reason: 'fenced' });
      again ||= !written;
    }
    return again;
  }

  /** An entry alone frees nothing: the fence does not stop a pod that must be handed over after exit. */
  async #releasable(uid: string): Promise<Claim[]> {
    const { cache, config, holders } = this.#context;
    const cached = cache.pods.get(uid);
    const known = cached && (await holders.readPod(uid, cached.pod.metadata));
    if (!known || !isDeleting(known.pod)) return [];
    const plan = await planEntry(this.#context, known);
    const claims = plan.type === 'entry' ? plan.claims : [];
    return planLeader(claims, config.preStop.enabled)?.release === 'before-stop' ? claims : [];
  }
}
