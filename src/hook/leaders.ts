/**
 * Keeps a Leader object for each enrolled pod that holds a lock. It tells the pod's shim which locks to hand over, and
 * how. What a write changes is first read uncached. A Leader may still be out of date, so it allows no release by
 * itself: the shim also needs proof of the fence, which is decided anew when the shim asks.
 */
import { withLongerGrace } from '../handover/rules/longer-grace.ts';
import { isSameLeader, locksInDispute, planLeader, whyFenceIncomplete } from '../handover/rules/leader.ts';
import { saidToActOutside } from '../model/enrolment/enrol.ts';
import { type Claim, isOwned } from '../holder/rules/claim.ts';
import { lockKey } from '../model/locks/lock.ts';
import { API_VERSION } from '../model/names.ts';
import { planWait, reasonOf } from '../handover/rules/wait.ts';
import { isDeleting, isFinished, waitOf } from '../model/pods.ts';
import { describe } from '../model/reasons/index.ts';
import type { Leader, LeaderSpec } from '../model/records.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEADERS, pathOf } from '../cluster/client/paths.ts';
import type { Context } from '../controller/context.ts';
import { whyWaitIsPointless } from '../offer/successors.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

/** A waiting pod's workload and node are not watched, so a change shows only when they are read again. */
const RECHECK_SUCCESSOR_MS = 2000;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 30_000;
const REMEMBER_MS = 2 * LONGEST_PAUSE_MS;

interface Plan {
  claims: Claim[];
  spec: LeaderSpec | undefined;
}

export async function reconcileLeader(
  context: Context,
  uid: string,
  rewrites: Rewrites,
): Promise<number | undefined> {
  const { cache, holders } = context;
  const known = cache.pods.get(uid);
  const present = known?.goneAt === undefined ? known : undefined;
  const stored = cache.leaders.get(uid);
  const planWith = async (claims: Claim[]): Promise<Plan> => {
    const { spec } = await planFor(context, claims, stored);
    return { claims, spec: withLongerGrace(spec, present?.pod) };
  };
  let plan = await planWith(present ? (await holders.judge(present, 'cached')).filter(isOwned) : []);
  if (!isSameLeader(plan.spec, stored?.spec)) {
    const pause = rewrites.pauseBefore(uid, plan.spec);
    if (pause > 0) return pause;
    // A replica whose cache lags would otherwise undo what the other one wrote.
    plan = await planWith(await readClaims(context, uid, plan.spec, stored?.spec));
    if (await store(context, uid, stored, plan)) rewrites.note(uid, plan.spec);
  }
  reportNotWaiting(context, plan);
  reportFenceIncomplete(context, plan);
  return plan.spec?.wait === 'granted' && !stored?.spec.stop ? RECHECK_SUCCESSOR_MS : undefined;
}

async function planFor(context: Context, claims: Claim[], stored: Leader | undefined): Promise<Plan> {
  const spec = planLeader(claims, context.config.preStop.enabled);
  const [claim, ...more] = claims;
  if (!spec || !claim) return { claims, spec };
  // Once a successor has asked, the shim has returned, and nothing is left to decide.
  const { wait, waitUntil, waitReason, stop } = stored?.spec ?? {};
  if (stop) return { claims, spec: { ...spec, wait, waitUntil, waitReason } };

  const leaving = isDeleting(claim.pod) && waitOf(claim.pod.spec) !== undefined;
  const pointless = leaving ? await whyWaitIsPointless(context, [claim, ...more], stored?.spec) : undefined;
  const facts = { gateInPlace: context.cache.gateInPlace, pointless, now: Date.now() };
  // A shim offers as soon as it reads `granted`, so the gate is held first.
  if (planWait(claims, facts).wait === 'granted')
    facts.gateInPlace = await context.removal.holdGate(claim.pod);
  return { claims, spec: { ...spec, ...planWait(claims, facts) } };
}

/** Reads uncached only the locks on which the two specs differ, since a pod can hold a thousand. */
async function readClaims(
  { cache, holders }: Context,
  uid: string,
  expected: LeaderSpec | undefined,
  stored: LeaderSpec | undefined,
): Promise<Claim[]> {
  const name = (expected ?? stored)?.pod;
  const known = name && (await holders.readPod(uid, name));
  if (!known || known.goneAt !== undefined) return [];
  const all = [expected, stored].flatMap((spec) => spec?.locks ?? []);
  const disputed = new Map(locksInDispute(expected, stored).map((lock) => [lockKey(lock), lock]));
  const elections = await Promise.all([...disputed.values()].map((lock) => holders.readElection(lock, uid)));
  // Ask for the rights anew, or the replicas could disagree for as long as their cached answers differ.
  await Promise.all(elections.flat().map((lock) => holders.answers.mayWrite(known.pod, lock, 'certain')));
  if (stored && (stored.reason === 'may-impersonate') !== (expected?.reason === 'may-impersonate'))
    holders.answers.forgetImpersonation(uid);
  const agreed = [...new Set(all.map(lockKey))].filter((key) => !disputed.has(key));
  const depth = isDeleting(known.pod) && expected?.wait === 'granted' ? 'certain' : 'cached';
  return (
    await holders.judge(known, depth, [...elections, ...agreed.map((key) => cache.locks.election(key))])
  ).filter(isOwned);
}

async function store(
  context: Context,
  uid: string,
  stored: Leader | undefined,
  plan: Plan,
): Promise<boolean> {
  if (isSameLeader(plan.spec, stored?.spec)) return false;
  // On a conflict the other replica came first, and the watch will show what it wrote.
  const written = await unless(stored ? [404, 409] : [409], write(context, uid, stored, plan.spec));
  return written !== undefined;
}

function write({ api }: Context, name: string, stored?: Leader, spec?: LeaderSpec): Promise<unknown> {
  if (!stored) {
    return api.create(pathOf(LEADERS), { apiVersion: API_VERSION, kind: 'Leader', metadata: { name }, spec });
  }
  const { resourceVersion } = stored.metadata;
  const path = pathOf(LEADERS, { name });
  if (!spec) return api.call('DELETE', path, { preconditions: { resourceVersion } });
  const { reason = null, wait = null, waitUntil = null, waitReason = null, longerGrace = null } = spec;
  return api.patch(path, {
    metadata: { resourceVersion },
    spec: { ...spec, reason, wait, waitUntil, waitReason, longerGrace },
  });
}

function reportNotWaiting({ reporter }: Context, { claims: [claim], spec }: Plan): void {
  if (!claim || spec?.wait !== 'declined' || !isDeleting(claim.pod) || isFinished(claim.pod)) return;
  // If the pod did offer its locks, the end of that offer is reported instead.
  if (reporter.hasReported(claim, 'offered', { reason: 'waiting' })) return;
  void reporter.report(claim, 'not-waiting', { reason: reasonOf(spec) });
}

/** Nobody sees admission's warning for a workload's pod. After a failed review it throws, so that the queue asks again. */
function reportFenceIncomplete({ reporter }: Context, { claims, spec }: Plan): void {
  const [claim] = claims;
  const finding = whyFenceIncomplete(claims);
  if (!claim || !finding || finding.reason !== spec?.reason) return;
  if (finding.reason === 'review-failed') throw new Error(describe(finding));
  if (!saidToActOutside(claim.pod, claim.settings)) void reporter.report(claim, 'fence-incomplete', finding);
}

interface Written {
  spec: LeaderSpec | undefined;
  at: number;
  pauseMs: number;
}

/** During an upgrade two releases may disagree on a Leader and undo each other's writes. This slows that loop down. */
export class Rewrites {
  readonly #written = new Map<string, Written>();

  /** How long to wait before this write. It is 0 unless the write repeats this replica's last one. */
  pauseBefore(uid: string, spec: LeaderSpec | undefined): number {
    const last = this.#lastOf(uid, spec);
    return last ? Math.max(0, last.at + last.pauseMs - monotonicNow()) : 0;
  }

  note(uid: string, spec: LeaderSpec | undefined): void {
    const last = this.#lastOf(uid, spec);
    const pauseMs = last ? Math.min(last.pauseMs * 2, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    const written = { spec, at: monotonicNow(), pauseMs };
    this.#written.set(uid, written);
    setTimeout(() => this.#written.get(uid) === written && this.#written.delete(uid), REMEMBER_MS).unref();
  }

  #lastOf(uid: string, spec: LeaderSpec | undefined): Written | undefined {
    const last = this.#written.get(uid);
    return last && isSameLeader(last.spec, spec) ? last : undefined;
  }
}
