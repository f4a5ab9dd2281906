/**
 * Turns what the controller saw of a pod and its locks into an ending. Every duration is between two of its own
 * observations, since the clocks of nodes and API servers may differ from its own.
 */
import { covers, possibleHolders } from '../../handover/rules/evidence.ts';
import { isEvicted } from '../../handover/rules/exit.ts';
import { type EndedRun, historiesOf } from '../../model/container-runs.ts';
import { formatLock, type Lock } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isDeleting } from '../../model/pods.ts';
import { changesHands, leaseMs, releaserOf } from './locks.ts';
import { type Cause, type Ending, type FreedBy, seconds } from './record.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import type { Instant } from '../../model/time.ts';

/** A lock that moves longer than this before its pod's deletion or exit has moved for some other reason. */
const RELATED_MS = 10_000;
/** How long to wait for a successor or an exit, counted from when the lock would have expired. */
const GIVE_UP_MS = 5 * 60_000;

export interface Term {
  claim: Claim;
  /** The last version that the old leader held. */
  held: Lock;
  /** When it ceased to be the old leader's, by a release or by a successor's write. */
  freed?: { at: number; by: FreedBy };
  taken?: { at: number; lock: Lock };
}

export interface LockChange {
  before: Lock | undefined;
  after: Lock | undefined;
  at: number;
}

/** `podIsOver` says that the old leader's pod has finished, so a renewal must come from a new pod with the same name. */
export function advance(term: Term, change: LockChange, podIsOver: boolean): Term {
  const { before, after, at } = change;
  if (!after?.holder) return { ...term, freed: term.freed ?? { at, by: releaserOf(after) } };
  if (changesHands(before, after) || (podIsOver && after.renewedAt !== before?.renewedAt)) {
    const by = before?.offer === 'open' ? 'offer' : 'expiry';
    return { ...term, freed: term.freed ?? { at, by }, taken: { at, lock: after } };
  }
  return term.freed ? term : { ...term, held: after };
}

/**
 * Without us, nobody could have had the lock before it expired. So this counts from the successor's write to that
 * moment, and a replacement that was slow to start uses the saving up.
 */
function savedMs({ held, freed, taken }: Term): number {
  if (!held.renewals || !taken || freed?.by === 'app' || freed?.by === 'expiry') return 0;
  return Math.max(0, held.renewals.seenAt + leaseMs(held) - taken.at);
}

export interface Exit extends EndedRun {
  container: string;
  seenAt: number;
}

/** An ending in progress, which may yet prove to be none. It has only the changes that this replica saw happen. */
export interface OpenEnding {
  pod: Pod;
  /** When the last of the changes below was seen. */
  changedAt: number;
  deletedAt?: number;
  waitEndedAt?: number;
  fencedAt?: number;
  goneAt?: number;
  exits: Exit[];
  /** By lock key. */
  terms: Map<string, Term>;
  /** Whether it has been recorded, though without its drain. */
  recorded?: boolean;
}

export interface Progress {
  /** What is known so far, once the locks have their successors or none is expected. `term` gave its figures. */
  result?: { ending: Omit<Ending, 'successor'>; term: Term };
  /** Nothing more is to be learnt. */
  over: boolean;
}

interface Start {
  id: string;
  cause: Cause;
  terms: [Term, ...Term[]];
  exitedAt?: number;
  drainMs?: number;
}

/** The runs that have ended between two states of a pod. */
export function exitsBetween(before: Pod, after: Pod, seenAt: number): Exit[] {
  const exitsOf = (pod: Pod): Exit[] =>
    historiesOf(pod).flatMap(({ name, ended }) => ended.map((run) => ({ ...run, container: name, seenAt })));
  const known = exitsOf(before);
  return exitsOf(after).filter(
    (exit) => !known.some((old) => old.container === exit.container && old.finishedAt === exit.finishedAt),
  );
}

export function progressOf(open: OpenEnding, { monotonic: now, wall }: Instant): Progress {
  const start = crashOf(open) ?? deletionOf(open);
  const stoppedBy = start?.exitedAt ?? open.goneAt ?? killedAt(open);
  if (!start) {
    // A standby that is being deleted can still take a lock.
    const mayLead = open.goneAt === undefined && now < stoppedBy;
    return { over: !mayLead && now > open.changedAt + RELATED_MS };
  }

  const expiredBy = stoppedBy + Math.max(...start.terms.map(({ held }) => leaseMs(held)));
  const givenUp = now > expiredBy + GIVE_UP_MS;
  if (!givenUp && !start.terms.every(({ taken }) => taken)) return { over: false };
  const term = start.terms.reduce((a, b) => ((b.taken?.at ?? 0) > (a.taken?.at ?? 0) ? b : a));
  // With neither a successor nor an exit, nothing shows that the leader has ended at all.
  if (!term.taken && start.exitedAt === undefined) return { over: true };
  return {
    result: { ending: endingOf(open, start, term, wall - now), term },
    over: givenUp || start.exitedAt !== undefined || open.goneAt !== undefined,
  };
}

function killedAt({ pod, deletedAt = 0 }: OpenEnding): number {
  return deletedAt + (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
}

/** Finds the exit of the run that last renewed a lock. If the lock was renewed after an exit, the leader did not end. */
function crashOf({ pod, deletedAt, exits, terms }: OpenEnding): Start | undefined {
  // A replica that started during the drain would take the exit for a crash.
  const until = deletedAt ?? (isDeleting(pod) ? -Infinity : Infinity);
  for (const exit of exits.filter(({ seenAt }) => seenAt < until)) {
    const [first, ...more] = termsAt(terms, exit.seenAt).filter(
      ({ claim, held }) =>
        covers(exit, held.renewedAt ?? NaN) && possibleHolders(claim).some((c) => c.name === exit.container),
    );
    if (!first) continue;
    return {
      id: `${pod.metadata.uid}/${exit.finishedAt / 1000}`,
      cause: deletedAt === undefined && isEvicted(pod) ? 'deleted' : 'crashed',
      terms: [first, ...more],
      exitedAt: exit.seenAt,
    };
  }
  return undefined;
}

function deletionOf({ pod, deletedAt, waitEndedAt, exits, terms }: OpenEnding): Start | undefined {
  if (deletedAt === undefined) return undefined;
  const [first, ...more] = termsAt(terms, deletedAt);
  if (!first) return undefined;
  const holders = possibleHolders({ ...first.claim, pod });
  const seen = exits.filter(({ container }) => holders.some(({ name }) => name === container));
  const hasExited = seen.length > 0 && holders.every(({ runningSince }) => runningSince === undefined);
  const exitedAt = hasExited ? Math.max(...seen.map(({ seenAt }) => seenAt)) : undefined;
  // After a broken watch the deletion and the exit are seen together, so no duration can be measured.
  if (exitedAt !== undefined && exitedAt <= deletedAt) return undefined;
  const drainMs = (exitedAt ?? NaN) - (waitEndedAt ?? deletedAt);
  return {
    id: pod.metadata.uid,
    cause: 'deleted',
    terms: [first, ...more],
    exitedAt,
    drainMs: drainMs >= 0 ? drainMs : undefined,
  };
}

/** The locks that the pod had at that time. The watches of pods and of locks keep no order between them. */
function termsAt(terms: OpenEnding['terms'], time: number): Term[] {
  return [...terms.values()].filter(({ freed }) => !freed || freed.at > time - RELATED_MS);
}

/** `toWall` turns a time on the monotonic clock into one on the wall clock. */
function endingOf(open: OpenEnding, start: Start, term: Term, toWall: number): Omit<Ending, 'successor'> {
  const { pod, fencedAt } = open;
  const { claim, held, freed, taken } = term;
  const freedBy = freed?.by ?? 'expiry';
  // The gap begins here. It is measured nowhere else, and every metric and Event takes this figure.
  const first = Math.min(...[fencedAt, start.exitedAt, freed?.at].map((time) => time ?? Infinity));
  // A lock that expired under a pod that still ran was without a leader from its last renewal.
  const lapsed = freedBy === 'expiry' && first === taken?.at;
  const stoppedAt = lapsed ? (held.renewals?.seenAt ?? first) : first;
  return {
    id: start.id,
    time: new Date(Math.round(stoppedAt + toWall)).toISOString(),
    pod: pod.metadata.name,
    lock: formatLock(held),
    mode: claim.settings.mode,
    cause: start.cause,
    drainSeconds: start.drainMs === undefined ? undefined : seconds(start.drainMs),
    freedBy,
    leaderlessSeconds: taken && seconds(taken.at - stoppedAt),
    ...gainOf(open, term),
  };
}

/** An app that frees its own lock gains only the time for which it led on while it waited. */
function gainOf(
  { deletedAt, waitEndedAt }: OpenEnding,
  term: Term,
): Pick<Ending, 'waitedSeconds' | 'savedSeconds'> {
  const waitedSeconds = deletedAt && waitEndedAt ? seconds(waitEndedAt - deletedAt) : 0;
  const savedSeconds = term.freed?.by === 'app' ? waitedSeconds : seconds(savedMs(term));
  return waitedSeconds > 0 ? { waitedSeconds, savedSeconds } : { savedSeconds };
}
