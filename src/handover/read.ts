/** Gathers the facts of one pod: from the cache, and as far as `checks` says from the API server. */
import type { KnownPod } from '../cluster/cache/pods.ts';
import { instant, monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEADERS, pathOf } from '../cluster/client/paths.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { hasFence } from '../model/config/schema.ts';
import { type Election, isNewer, type Lock, lockKey, parseLockKey } from '../model/locks/lock.ts';
import type { Leader } from '../model/records.ts';
import { PROOF_MS } from '../model/timings.ts';
import type { Memory } from './memory.ts';
import type { Sources } from './parts.ts';
import type { Checks } from './rules/checks.ts';
import type { Facts, HeldBid } from './rules/facts.ts';
import { readSuccessors } from './successors.ts';

/** The elections that were just read, by key. */
type Fresh = Map<string, Election>;

export async function readFacts(
  sources: Sources,
  uid: string,
  memory: Memory,
  checks?: Checks,
): Promise<Facts> {
  const { cache, holders } = sources;
  // The locks come first. A pod's status that is older than a lock could miss the restarted container that wrote it.
  const [fresh, leader] = await Promise.all([
    readLocks(sources, uid, checks?.reread ?? []),
    checks && hasOffered(sources, uid, memory) ? readLeader(sources, uid) : cache.leaders.get(uid),
  ]);
  const cached = cache.pods.get(uid);
  const enrolled = checks && cached ? await holders.readPod(uid, cached.pod.metadata) : cached;
  const [claims, successors] = await Promise.all([
    enrolled ? judge(sources, enrolled, fresh, checks) : [],
    enrolled && readSuccessors(sources, enrolled, { memory, leader, anew: checks !== undefined }),
  ]);
  const lease = (key: string): Lock | undefined =>
    (fresh.get(key) ?? cache.locks.election(key)).find(({ kind }) => kind === 'Lease');
  const offers = [...new Set([...cache.locks.keysStampedBy(uid), ...fresh.keys()])]
    .flatMap((key) => lease(key) ?? [])
    .filter(
      ({ offer, protection, stamp }) =>
        offer === 'open' && !protection && stamp?.type === 'pod' && stamp.writer === uid,
    );
  return {
    now: instant(),
    enrolled,
    claims,
    offers,
    bids: heldBids(memory, fresh, lease),
    leader,
    successors,
    silence: enrolled && sources.silences.of(enrolled),
    install: installOf(sources, memory),
    fencedAt: isFenced(sources, uid, memory) ? (memory.fencedAt ?? monotonicNow()) : undefined,
    stoppedAt: isStopped(enrolled, leader, memory) ? (memory.stoppedAt ?? monotonicNow()) : undefined,
    last: memory.last,
    proof: memory.proof,
    bidOn: memory.bidOn,
    failedFence: memory.failedFence,
  };
}

function installOf({ cache, config }: Sources, { gateFailed }: Memory): Facts['install'] {
  const { fenceInPlace, gateInPlace } = cache;
  return { hasFence: hasFence(config), fenceInPlace, gateInPlace: gateInPlace && !gateFailed };
}

async function readLocks({ holders }: Sources, uid: string, keys: string[]): Promise<Fresh> {
  const read = async (key: string): Promise<[string, Election]> => [
    key,
    await holders.readElection(parseLockKey(key), uid),
  ];
  return new Map(await Promise.all(keys.map(read)));
}

/** Only then does a decision rest on the Leader. A write of the Leader itself names the version that was seen. */
function hasOffered({ cache }: Sources, uid: string, { bids }: Memory): boolean {
  return (
    bids.size > 0 || cache.locks.keysStampedBy(uid).some((key) => cache.locks.lease(key)?.offer === 'open')
  );
}

/** An uninstall may have taken the right to read it. */
function readLeader({ api }: Sources, name: string): Promise<Leader | undefined> {
  return unless([403], api.get<Leader>(pathOf(LEADERS, { name })));
}

async function judge(
  { cache, holders }: Sources,
  known: KnownPod,
  fresh: Fresh,
  checks?: Checks,
): Promise<Claim[]> {
  const certain = new Set(checks?.certain);
  const keys = [...new Set([...cache.locks.keysPointingTo(known.pod), ...fresh.keys()])];
  // The rights are asked anew, or the replicas could disagree for as long as their remembered answers differ.
  if (checks?.impersonation) holders.answers.forgetImpersonation(known.pod.metadata.uid);
  const rereadOnly = [...fresh].flatMap(([key, election]) => (certain.has(key) ? [] : election));
  await Promise.all(rereadOnly.map((lock) => holders.answers.mayWrite(known.pod, lock, 'certain')));
  const elections = keys.sort().map((key) => fresh.get(key) ?? cache.locks.election(key));
  return holders.judge(known, elections, certain);
}

function heldBids({ bids }: Memory, fresh: Fresh, lease: (key: string) => Lock | undefined): HeldBid[] {
  return [...bids].map(([id, { old, heldSince, deadline, lastDeadline, hasHungUp, isChecked, fence }]) => {
    const seen = lease(lockKey(old));
    // The API server has sent `old`, and the cache may be behind that.
    const current = fresh.has(lockKey(old)) || (seen && isNewer(seen, old)) ? seen : old;
    return { id, old, current, heldSince, deadline, lastDeadline, hasHungUp: hasHungUp(), isChecked, fence };
  });
}

function isFenced({ cache }: Sources, uid: string, { raisedAt = -Infinity }: Memory): boolean {
  return cache.fence?.pods?.[uid] !== undefined || monotonicNow() - raisedAt < PROOF_MS;
}

/** An uninstall deletes the Leader, and the drain goes on. */
function isStopped(
  enrolled: KnownPod | undefined,
  leader: Leader | undefined,
  { stoppedAt }: Memory,
): boolean {
  return (
    leader?.spec.stop ?? (stoppedAt !== undefined && enrolled !== undefined && enrolled.goneAt === undefined)
  );
}
