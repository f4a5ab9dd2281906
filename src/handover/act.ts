/** Carries out one step of the machine. Each write names the version that was judged, and fails if there is a later one. */
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEADERS, LEASES, LOCKS, pathOf, PODS } from '../cluster/client/paths.ts';
import { isRefusalBy } from '../fence/probe.ts';
import { fenceEntry } from '../fence/rules/entries.ts';
import { isNewer, type Lock, lockKey } from '../model/locks/lock.ts';
import {
  gateProbePatch,
  isSameOffer,
  offerPatch,
  prolongPatch,
  withdrawPatch,
} from '../model/locks/offer.ts';
import { declinePatch, releasePatch } from '../model/locks/release.ts';
import { isMereRenewal } from '../model/locks/renewals.ts';
import { API_VERSION, GATE_POLICY } from '../model/names.ts';
import type { LeaderSpec } from '../model/records.ts';
import { PROOF_MS } from '../model/timings.ts';
import type { Memory } from './memory.ts';
import type { Parts } from './parts.ts';
import { type Action, ofType } from './rules/actions.ts';
import type { Facts } from './rules/facts.ts';

/** A release reads its lock again, so it can retry at once. Other writes wait for the watch, which usually wakes them sooner. */
const RELEASE_AGAIN_MS = 20;
const AFTER_CONFLICT_MS = 1000;

/** One pod, and the facts on which the step was decided. */
interface Job extends Parts {
  uid: string;
  facts: Facts;
  memory: Memory;
  wake: () => void;
}

/** When to look again, if what was done calls for that. */
type Pause = number | undefined;

/** Gives every pause that the actions call for. One that fails holds up no other, and its error is thrown at the end. */
export async function act(job: Job, actions: Action[]): Promise<Pause[]> {
  for (const report of ofType(actions, 'report')) job.observer.onReport(report);
  for (const { bid, answer } of ofType(actions, 'answer')) job.memory.bids.get(bid)?.resolve(answer);
  if (ofType(actions, 'prove').length > 0) void proveAside(job);
  if (ofType(actions, 'list-heartbeats').length > 0) void job.silences.listHeartbeats().then(job.wake);
  const writes = await Promise.allSettled([
    ...ofType(actions, 'fence').map((action) => raiseFence(job, action)),
    ...ofType(actions, 'stop').map(() => stop(job)),
    ...ofType(actions, 'replace').map((action) => replace(job, action)),
    ...ofType(actions, 'release').map((action) => release(job, action)),
    offer(job, ofType(actions, 'offer')),
    ...ofType(actions, 'withdraw').map(({ lock }) => patchLease(job, lock, withdrawPatch)),
    ...ofType(actions, 'decline').map(({ lock }) => patchLease(job, lock, declinePatch)),
    ...ofType(actions, 'prolong').map(({ lock, ms }) => patchLease(job, lock, () => prolongPatch(lock, ms))),
  ]);
  // A shim acts on its Leader, so that comes last: it must find its Leases given back. After any of these it would be
  // out of date at once, and a held bid must not wait for it.
  const movesOn = ofType(actions, 'fence', 'stop', 'release').length > 0;
  const records = await Promise.allSettled(
    movesOn ? [] : ofType(actions, 'record').map(({ spec }) => record(job, spec)),
  );
  return [...writes, ...records].map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}

async function raiseFence(
  job: Job,
  { claims, deadline, mark, bids }: Action & { type: 'fence' },
): Promise<Pause> {
  const { uid, memory, fence, log } = job;
  const [first] = claims;
  if (!first) return undefined;
  // The app may still free a lock of its own that we do not cover.
  const listed = new Set(job.facts.leader?.spec.locks.map(lockKey));
  const others = (await job.holders.writableLeases(first.pod)).filter((lock) => !listed.has(lockKey(lock)));
  const entry = fenceEntry(first.pod, [...claims.flatMap(({ locks }) => locks), ...others]);
  const finding = await fence.raise(uid, entry, deadline);
  if (!finding) memory.raisedAt = monotonicNow();
  else memory.failedFence = { mark, finding };
  if (finding && !mark)
    log.warn({ uid, ...finding }, 'could not fence, so the lock must expire or its leader exit');

  const isProven = !finding && bids.length > 0 && (await fence.prove(uid, deadline));
  if (isProven) memory.proof = { isProven, at: monotonicNow() };
  for (const bid of bids.flatMap((id) => memory.bids.get(id) ?? [])) {
    bid.fence = isProven ? 'proven' : 'failed';
    if (isProven && !memory.bidOn.includes(lockKey(bid.old))) memory.bidOn.push(lockKey(bid.old));
  }
  return 0;
}

async function stop({ api, uid, memory }: Job): Promise<Pause> {
  await unless([404], api.patch(pathOf(LEADERS, { name: uid }), { spec: { stop: true, phase: 'exiting' } }));
  memory.stoppedAt ??= monotonicNow();
  return 0;
}

/** Never by force: the pod's name and volumes must stay taken for as long as it may run. */
async function replace({ api, observer }: Job, { claim }: Action & { type: 'replace' }): Promise<Pause> {
  const { uid, resourceVersion } = claim.pod.metadata;
  const deletion = api.call('DELETE', pathOf(PODS, claim.pod.metadata), {
    preconditions: { uid, resourceVersion },
  });
  if (await unless([404, 409], deletion))
    observer.onReport({ outcome: 'replaced', claim, finding: { reason: 'node-lost' } });
  return RELEASE_AGAIN_MS;
}

/** A proof that fails takes seconds, and the pod's exit must not wait for that. */
async function proveAside({ fence, uid, memory, wake }: Job): Promise<void> {
  if (memory.isProving) return;
  memory.isProving = true;
  const isProven = await fence.prove(uid, monotonicNow() + PROOF_MS);
  Object.assign(memory, { isProving: false, proof: { isProven, at: monotonicNow() } });
  wake();
}

/**
 * No transaction spans the two halves of a lock, so dry runs first show that both writes are allowed. If the second
 * still fails, its half names the holder and is released at the next look.
 */
async function release(job: Job, { claim, finding }: Action & { type: 'release' }): Promise<Pause> {
  const { api, holders, observer, uid } = job;
  for (const dryRun of claim.locks.length > 1 ? ['All', undefined] : [undefined]) {
    for (const lock of claim.locks) {
      const patch = releasePatch(lock, claim.settings.clear, Date.now());
      const write = (): Promise<unknown> =>
        api.patch(pathOf(LOCKS[lock.kind], lock), patch, { query: { dryRun } });
      if (!(await unless([404, 409], holders.turns.take(uid, write)))) return RELEASE_AGAIN_MS;
    }
  }
  observer.onReport({ outcome: 'released', claim, finding });
  return undefined;
}

/** The marked Lease comes last, since its offer removes the mark, which is all that asks for the others. */
async function offer(job: Job, offers: { lock: Lock }[]): Promise<Pause> {
  const [first] = offers;
  if (!first) return undefined;
  if (!(await holdGate(job)) || !(await proveGate(job, first.lock))) return 0;
  for (const isMarked of [false, true]) {
    const some = offers.filter(({ lock }) => (lock.mark !== undefined) === isMarked);
    const pauses = await Promise.all(some.map(({ lock }) => patchLease(job, lock, offerPatch)));
    if (pauses.some((pause) => pause !== undefined)) return AFTER_CONFLICT_MS;
  }
  return undefined;
}

async function holdGate(job: Job): Promise<boolean> {
  const { enrolled } = job.facts;
  job.memory.gateFailed ||= !enrolled || !(await job.holdGate(enrolled.pod));
  return !job.memory.gateFailed;
}

/** Without the gate, anyone could take an offered Lease while the app still leads. Only a refused dry run shows it. */
async function proveGate({ api, uid, memory }: Job, lock: Lock): Promise<boolean> {
  try {
    await api.patch(pathOf(LEASES, lock), gateProbePatch(uid), { query: { dryRun: 'All' } });
  } catch (error) {
    if (isRefusalBy(error, GATE_POLICY)) return true;
    throw error;
  }
  memory.gateFailed = true;
  return false;
}

/** The elector may renew meanwhile, or the shim mark its offer. That changes nothing that was judged, so it is no conflict. */
function patchLease(
  { api, cache, holders, uid }: Job,
  judged: Lock,
  patchFor: (lock: Lock) => object | undefined,
): Promise<Pause> {
  return holders.turns.take(uid, async () => {
    const cached = cache.locks.lease(lockKey(judged));
    const isAsJudged =
      cached && isNewer(cached, judged) && (isMereRenewal(judged, cached) || isSameOffer(cached, judged));
    const patch = patchFor(isAsJudged ? cached : judged);
    const isDone = !patch || (await unless([404, 409], api.patch(pathOf(LEASES, judged), patch)));
    return isDone ? undefined : AFTER_CONFLICT_MS;
  });
}

/** On a conflict the other replica came first, and the watch will show what it wrote. */
async function record(job: Job, spec: LeaderSpec | undefined): Promise<Pause> {
  const { api, uid: name } = job;
  // A shim of an earlier release offers as soon as it reads `granted`, so the gate is held first.
  if (spec?.wait === 'granted' && !spec.stop && !(await holdGate(job))) return 0;
  const stored = job.facts.leader;
  if (!stored) {
    await unless(
      [409],
      api.create(pathOf(LEADERS), { apiVersion: API_VERSION, kind: 'Leader', metadata: { name }, spec }),
    );
    return undefined;
  }
  const [path, { resourceVersion }] = [pathOf(LEADERS, { name }), stored.metadata];
  const {
    reason = null,
    phase = null,
    wait = null,
    waitUntil = null,
    waitReason = null,
    longerGrace = null,
  } = spec ?? {};
  const patch = {
    metadata: { resourceVersion },
    spec: { ...spec, reason, phase, wait, waitUntil, waitReason, longerGrace },
  };
  await unless(
    [404, 409],
    spec ? api.patch(path, patch) : api.call('DELETE', path, { preconditions: { resourceVersion } }),
  );
  return undefined;
}
