/** Turns what the controller saw of a pod and its locks into endings. */
import { covers, possibleHolders } from '../../handover/rules/evidence.ts';
import { isEvicted } from '../../handover/rules/exit.ts';
import { type EndedRun, historiesOf } from '../../model/container-runs.ts';
import { formatLock, lockKey } from '../../model/locks/lock.ts';
import { expiresAt } from '../../model/locks/renewals.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isDeleting } from '../../model/pods.ts';
import { changesHands, leaseMs } from './locks.ts';
import { type Cause, type Ending, seconds } from './record.ts';
import { savedMs, stoppedAt, type Term } from './term.ts';
import type { Instant } from '../../model/time.ts';

/** A lock that moves longer than this before its pod's deletion or exit has moved for some other reason. */
const RELATED_MS = 10_000;
/** How long to wait for an exit, or for a successor that has no pod yet, counted from when the lock would have expired. */
const GIVE_UP_MS = 5 * 60_000;

export interface Exit extends EndedRun {
  container: string;
  seenAt: number;
}

/** A pod whose leader may have ended. It has only the changes that this replica saw happen. */
export interface OpenEnding {
  pod: Pod;
  /** When the last of the changes below was seen. */
  changedAt: number;
  deletedAt?: number;
  waitEndedAt?: number;
  fencedAt?: number;
  goneAt?: number;
  exits: Exit[];
  /** The oldest comes first. A container that restarts can have several terms of one lock. */
  terms: Term[];
}

/** The terms that ended together, and what ended them. */
export interface Start {
  id: string;
  cause: Cause;
  terms: [Term, ...Term[]];
  exit?: Exit;
  drainMs?: number;
  /** Whether nothing was seen of the pod that explains it. */
  unexplained?: boolean;
}

export interface Progress {
  /** What is known so far, once the locks have their successors or none is expected. `term` gave its figures. */
  result?: { ending: Omit<Ending, 'successor'>; term: Term };
  /** Nothing more is to be learnt. */
  over: boolean;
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

/** Whether each container that could have made the term's last renewal had ended before this later one. */
export function endedBefore(pod: Pod, { claim, held }: Term, renewedAt = -Infinity): boolean {
  const last = held.renewedAt ?? Infinity;
  return possibleHolders({ ...claim, pod }).every(({ ended }) =>
    ended.some((run) => covers(run, last) && run.finishedAt < renewedAt && !covers(run, renewedAt)),
  );
}

/** No term is in two of them. One that is in none has not ended. */
export function startsOf(open: OpenEnding, now: number): Start[] {
  const starts: Start[] = [];
  for (let left = open.terms; ;) {
    const start = crashOf(open, left) ?? deletionOf(open, left) ?? lapseOf(open, left, now);
    if (!start) return starts;
    starts.push(start);
    const ended = new Set(start.terms);
    left = left.filter((term) => !ended.has(term));
  }
}

/** Whether a pod with no ending under way may still get one from what has been seen of it. */
export function mayYetEnd(open: OpenEnding, now: number): boolean {
  const { changedAt, goneAt, terms } = open;
  if (now <= changedAt + RELATED_MS || terms.some(({ freed }) => freed)) return true;
  // A standby that is being deleted can still take a lock.
  if (goneAt === undefined) return now < killedAt(open);
  // A pod that only lost its label renews on.
  return terms.some(({ held }) => expiresAt([held]) < goneAt + RELATED_MS + leaseMs(held));
}

/** `isAwaited` says whether the workload has a pod that should take over, however long it takes. */
export function progressOf(open: OpenEnding, start: Start, at: Instant, isAwaited: () => boolean): Progress {
  const { terms, exit, unexplained } = start;
  const stoppedBy = exit?.seenAt ?? open.goneAt ?? (unexplained ? open.changedAt : killedAt(open));
  const expiredBy = stoppedBy + Math.max(...terms.map(({ held }) => leaseMs(held)));
  const overdue = at.monotonic > expiredBy + GIVE_UP_MS;
  const allTaken = terms.every(({ taken }) => taken);
  if (!overdue && !allTaken) return { over: false };
  const term = terms.reduce((a, b) => ((b.taken?.at ?? -Infinity) > (a.taken?.at ?? -Infinity) ? b : a));
  const drains = start.cause === 'deleted' && !unexplained && !exit && open.goneAt === undefined;
  const over = allTaken ? overdue || !drains : !isAwaited();
  // With neither a successor nor an exit, nothing shows that the leader has ended at all.
  if (term.taken ? isSameProcess(open, start, term) : !exit) return { over };
  return { result: { ending: endingOf(open, start, term, at), term }, over };
}

/** A leader that pauses and goes on has no successor. One whose renewals the watch skipped has not even paused. */
function isSameProcess({ pod, goneAt }: OpenEnding, { exit }: Start, term: Term): boolean {
  const hasEnded = exit !== undefined || goneAt !== undefined || hasRunSince(pod, term, 'startedAt');
  return !hasEnded && !changesHands(term.held, term.taken?.lock);
}

/** Whether a run began or ended after the last renewal. The kubelet keeps only the last exit, and may lose even that. */
function hasRunSince(pod: Pod, { claim, held }: Term, edge: keyof EndedRun): boolean {
  return possibleHolders({ ...claim, pod }).some(({ runningSince = -Infinity, ended }) =>
    [runningSince, ...ended.map((run) => run[edge])].some((time) => time > (held.renewedAt ?? Infinity)),
  );
}

function killedAt({ pod, deletedAt = 0 }: OpenEnding): number {
  return deletedAt + (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
}

/** Finds the exit of the run that last renewed a lock. If the lock was renewed after an exit, the leader did not end. */
function crashOf({ pod, deletedAt, exits }: OpenEnding, all: Term[]): Start | undefined {
  // A replica that started during the drain would take the exit for a crash.
  const until = deletedAt ?? (isDeleting(pod) ? -Infinity : Infinity);
  for (const exit of exits.filter(({ seenAt }) => seenAt < until)) {
    const terms = oneOfEach(
      heldAt(all, exit.seenAt).filter(
        ({ claim, held }) =>
          covers(exit, held.renewedAt ?? NaN) &&
          possibleHolders(claim).some((c) => c.name === exit.container),
      ),
    );
    const cause = deletedAt === undefined && isEvicted(pod) ? 'deleted' : 'crashed';
    if (terms) return { id: idOf(terms), cause, terms, exit };
  }
  return undefined;
}

function deletionOf(open: OpenEnding, all: Term[]): Start | undefined {
  const { pod, deletedAt, waitEndedAt, exits } = open;
  if (deletedAt === undefined) return undefined;
  const latest = new Set(oneOfEach(open.terms.toReversed()));
  const terms = oneOfEach(heldAt(all, deletedAt).filter((term) => latest.has(term)));
  if (!terms) return undefined;
  const holders = possibleHolders({ ...terms[0].claim, pod });
  const seen = exits.filter(({ container }) => holders.some(({ name }) => name === container));
  const exit = holders.every(({ runningSince }) => runningSince === undefined) ? seen.at(-1) : undefined;
  // After a broken watch the deletion and the exit are seen together, so no drain can be measured.
  const drainMs = exit && exit.seenAt > deletedAt ? exit.seenAt - (waitEndedAt ?? deletedAt) : -1;
  const start = { id: pod.metadata.uid, terms, exit };
  // On a lost node the deletion comes only after the lock has expired.
  const isLate = terms.every(({ held }) => expiresAt([held]) <= deletedAt);
  if (isLate && (!exit || drainMs >= 0)) return { ...start, cause: 'lapsed' };
  return { ...start, cause: 'deleted', drainMs: drainMs >= 0 ? drainMs : undefined };
}

/** The locks that the pod has lost with no exit or deletion in sight, once those have had their time to show. */
function lapseOf({ pod, deletedAt }: OpenEnding, all: Term[], now: number): Start | undefined {
  const endOf = ({ held, freed }: Term): number => freed?.monotonic ?? expiresAt([held]);
  const terms = oneOfEach(all.filter((term) => endOf(term) <= now));
  if (!terms?.some((term) => endOf(term) + RELATED_MS < now)) return undefined;
  const start = { terms, unexplained: true };
  // The deletion came before this replica started. The other one may have seen it.
  if (isDeleting(pod) && deletedAt === undefined) return { ...start, id: pod.metadata.uid, cause: 'deleted' };
  return {
    ...start,
    id: idOf(terms),
    cause: hasRunSince(pod, terms[0], 'finishedAt') ? 'crashed' : 'lapsed',
  };
}

/** It does not depend on the cause, since one replica may have seen an exit that the other missed. */
function idOf(terms: Start['terms']): string {
  // A container that resumes under its old holder string keeps the time of acquisition.
  const times = terms.map(({ claim, held }) => (claim.recurs ? held.renewedAt : held.acquiredAt) ?? 0);
  return `${terms[0].claim.pod.metadata.uid}/${Math.min(...times) / 1000}`;
}

/** The watches of pods and of locks keep no order between them. */
function heldAt(terms: Term[], time: number): Term[] {
  return terms.filter(({ freed }) => !freed || freed.monotonic > time - RELATED_MS);
}

/** The first term of each lock. */
function oneOfEach(terms: Term[]): Start['terms'] | undefined {
  const keys = new Set<string>();
  const [first, ...more] = terms.filter(({ held }) => !keys.has(lockKey(held)) && keys.add(lockKey(held)));
  return first && [first, ...more];
}

function endingOf(open: OpenEnding, start: Start, term: Term, at: Instant): Omit<Ending, 'successor'> {
  const { pod, fencedAt } = open;
  const { id, cause, exit, drainMs } = start;
  const { claim, held, freed, taken } = term;
  const from = stoppedAt(term, { fencedAt, exit, crashed: cause === 'crashed' });
  return {
    id,
    time: new Date(Math.round(from + at.wall - at.monotonic)).toISOString(),
    pod: pod.metadata.name,
    lock: formatLock(held),
    mode: claim.settings.mode,
    cause,
    drainSeconds: drainMs === undefined ? undefined : seconds(drainMs),
    freedBy: freed?.by ?? 'expiry',
    leaderlessSeconds: taken && seconds(taken.at - from),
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
