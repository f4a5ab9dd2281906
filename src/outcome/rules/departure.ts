/**
 * Turns what the controller saw of a pod and its locks into an ending. Every duration is between two of its own
 * observations, since the clocks of nodes and API servers may differ from its own.
 */
import { covers, possibleHolders } from '../../after-exit/rules/evidence.ts';
import { isEvicted } from '../../after-exit/rules/exit.ts';
import { type EndedRun, historiesOf } from '../../objects/container-runs.ts';
import { formatLock } from '../../objects/locks/lock.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { isDeleting } from '../../objects/pods.ts';
import type { Cause, Ending } from './record.ts';
import { leaseMs, savedMs, type Term } from './term.ts';

/** A lock that moves longer than this before its pod's deletion or exit has moved for some other reason. */
const RELATED_MS = 10_000;
/** How long after a lock's expiry a successor is still awaited, or an exit after the grace period. */
const PATIENCE_MS = 5 * 60_000;

export interface Exit extends EndedRun {
  container: string;
  seenAt: number;
}

/** A pod whose lead may be ending. It has only the changes that this replica saw happen. */
export interface Departure {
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

export function progressOf(departure: Departure, now: number): Progress {
  const start = crashOf(departure) ?? deletionOf(departure);
  const stoppedBy = start?.exitedAt ?? departure.goneAt ?? killedAt(departure);
  if (!start) {
    // A standby that is being deleted can still take a lock.
    const mayLead = departure.goneAt === undefined && now < stoppedBy;
    return { over: !mayLead && now > departure.changedAt + RELATED_MS };
  }

  const expiredBy = stoppedBy + Math.max(...start.terms.map(({ held }) => leaseMs(held)));
  const givenUp = now > expiredBy + PATIENCE_MS;
  if (!givenUp && !start.terms.every(({ taken }) => taken)) return { over: false };
  const term = start.terms.reduce((a, b) => ((b.taken?.at ?? 0) > (a.taken?.at ?? 0) ? b : a));
  // With neither a successor nor an exit, nothing shows that the leader has ended at all.
  if (!term.taken && start.exitedAt === undefined) return { over: true };
  return {
    result: { ending: endingOf(departure, start, term), term },
    over: givenUp || start.exitedAt !== undefined || departure.goneAt !== undefined,
  };
}

function killedAt({ pod, deletedAt = 0 }: Departure): number {
  return deletedAt + (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
}

/** The end of the run that last renewed a lock. A later renewal shows that it was a sidecar's, or has been resumed. */
function crashOf({ pod, deletedAt, exits, terms }: Departure): Start | undefined {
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

function deletionOf({ pod, deletedAt, waitEndedAt, exits, terms }: Departure): Start | undefined {
  if (deletedAt === undefined) return undefined;
  const [first, ...more] = termsAt(terms, deletedAt);
  if (!first) return undefined;
  const holders = possibleHolders({ ...first.claim, pod });
  const seen = exits.filter(({ container }) => holders.some(({ name }) => name === container));
  const hasExited = seen.length > 0 && holders.every(({ runningSince }) => runningSince === undefined);
  const exitedAt = hasExited ? Math.max(...seen.map(({ seenAt }) => seenAt)) : undefined;
  // Both came at once, as they do after a broken watch, so the times would mean nothing.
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
function termsAt(terms: Departure['terms'], time: number): Term[] {
  return [...terms.values()].filter(({ freed }) => !freed || freed.at > time - RELATED_MS);
}

function endingOf({ pod, fencedAt }: Departure, start: Start, term: Term): Omit<Ending, 'successor'> {
  const { claim, held, freed, taken } = term;
  const freedBy = freed?.by ?? 'expiry';
  const first = Math.min(...[fencedAt, start.exitedAt, freed?.at].map((time) => time ?? Infinity));
  // A lock that expired under a pod that still ran was without a leader from its last renewal.
  const lapsed = freedBy === 'expiry' && first === taken?.at;
  const stoppedAt = lapsed ? (held.renewals?.seenAt ?? first) : first;
  return {
    id: start.id,
    time: new Date(stoppedAt).toISOString(),
    pod: pod.metadata.name,
    lock: formatLock(held),
    mode: claim.settings.mode,
    cause: start.cause,
    drainSeconds: start.drainMs === undefined ? undefined : seconds(start.drainMs),
    freedBy,
    leaderlessSeconds: taken && seconds(taken.at - stoppedAt),
    savedSeconds: seconds(savedMs(term)),
  };
}

/** A clock that was set back must not give a negative time. */
export function seconds(ms: number): number {
  return Math.max(0, Math.round(ms / 10) / 100);
}
