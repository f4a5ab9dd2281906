/**
 * Matches one pod to one lock, by the stamp or by the holder string. A claim does not show ownership, because it
 * ignores access rights and other pods. Ask `whoseLock`, which checks both.
 */
import { type LockPattern, namesLock } from '../../model/enrolment/lock-patterns.ts';
import type { Settings } from '../../model/enrolment/settings.ts';
import { type Election, type Lock, type LockKind, unlistedKinds } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { parseTime } from '../../model/time.ts';
import { unlistedHalf } from './halves.ts';
import { identify, identifyStamped, type Identity, isFixed } from '../../model/locks/identity.ts';
import { MAX_FENCED_LOCKS } from '../../model/records.ts';

export interface PodWithSettings {
  pod: Pod;
  settings: Settings;
}

/** A pod that a lock points to, whether or not it turns out to be the owner. */
export interface Claim extends Identity, PodWithSettings {
  knownBy: 'stamp' | 'name';
  holder: string;
  /** The lock, or those halves of a multilock that have this holder string. */
  locks: [Lock, ...Lock[]];
  /** The latest times of those halves, if each has them. */
  acquiredAt?: number;
  renewedAt?: number;
  /** Why the lock is not ours to free although the pod holds it. */
  obstacle?: Finding;
  /** That the pod's account may impersonate, or could not be reviewed. It is asked only where a fence depends on it. */
  impersonation?: Finding;
  /** Why the lock does not count as this pod's. Empty for its owner. */
  refusals: Finding[];
}

export function isOwned({ refusals }: Claim): boolean {
  return refusals.length === 0;
}

/** Undefined if neither the stamp nor the holder string points to the pod. */
export function claimOf(
  enrolled: PodWithSettings,
  election: Election,
  visible: LockKind[],
): Claim | undefined {
  const claim = match(enrolled, election);
  if (!claim) return undefined;
  const refusal = whyNoElection(claim, election) ?? outOfScope(claim, election);
  const obstacle = obstacleOf(claim, election, visible);
  return { ...claim, obstacle, refusals: refusal ? [refusal] : [] };
}

/** A stamp that names a pod overrides the holder string: the lock is that pod's, and no other pod's of that name. */
function match({ pod, settings }: PodWithSettings, election: Election): Claim | undefined {
  const stamped = election.find((lock) => lock.stamp?.type === 'pod');
  if (stamped && stamped.stamp?.writer !== pod.metadata.uid) return undefined;
  const lastWriter = election.find((lock) => lock.stamp?.writer === pod.metadata.uid);
  const first = lastWriter ?? election.find((lock) => identify(lock.holder, pod));
  const identity = first && (lastWriter ? identifyStamped : identify)(first.holder, pod);
  if (!identity) return undefined;

  const { holder } = first;
  const locks: Claim['locks'] = [first, ...election.filter((l) => l !== first && l.holder === holder)];
  const acquiredAt = latest(locks.map((lock) => lock.acquiredAt));
  const renewedAt = latest(locks.map((lock) => lock.renewedAt));
  const knownBy = stamped ? 'stamp' : 'name';
  return { ...identity, knownBy, pod, settings, holder, locks, acquiredAt, renewedAt, refusals: [] };
}

function whyNoElection({ pod, uniqueness, acquiredAt }: Claim, election: Election): Finding | undefined {
  const protection = election.find((lock) => lock.protection)?.protection;
  if (protection) return { reason: 'protected-lock', detail: protection };
  if (election.some((lock) => lock.stamp?.type === 'shared')) return { reason: 'shared-holder' };
  // If the lock was acquired before the only pod with this holder string started, the pod overwrote the holder without
  // acquiring anything. Heartbeats do that, and so does a pod that resumes a lock under an earlier pod's string.
  const overwrote = uniqueness === 'random' && (acquiredAt ?? Infinity) < (startOf(pod) ?? -Infinity);
  return overwrote
    ? {
        reason: 'protected-lock',
        detail: 'a heartbeat, or resumed from an earlier pod: its holder never acquired it',
      }
    : undefined;
}

function outOfScope(claim: Claim, election: Election): Finding | undefined {
  const { pod, settings, uniqueness, locks } = claim;
  const { namespace } = pod.metadata;
  const patterns = settings.locks;
  // The halves of a multilock are one lock, so naming either names both.
  const isNamedIn = (list: LockPattern[] = []): boolean =>
    election.some((l) => namesLock(list, namespace, l));
  if (patterns && !isNamedIn(patterns)) return { reason: 'not-in-locks' };
  if (claim.knownBy === 'stamp' || uniqueness === 'random') return undefined;

  if (predatesPod(claim)) return { reason: 'earlier-pod' };
  if (!patterns && uniqueness === 'stable' && locks[0].namespace !== namespace) {
    return { reason: 'other-namespace' };
  }
  // A bare `*` does not count. With the node's name as the holder, it would match every program's lock on that node.
  const named = isNamedIn(patterns?.filter(({ name }) => /[^*]/.test(name)));
  return uniqueness === 'shared' && !named ? { reason: 'shared-name' } : undefined;
}

/** Whether an earlier pod of this name wrote the lock. If the string recurs, this pod may have renewed it since. */
function predatesPod({ pod, recurs, acquiredAt, renewedAt }: Claim): boolean {
  return ((recurs ? renewedAt : acquiredAt) ?? Infinity) < (startOf(pod) ?? Infinity) || !startOf(pod);
}

/** On the node's clock, as the lock's times are. */
export function startOf(pod: Pod): number | undefined {
  return parseTime(pod.status?.startTime);
}

function obstacleOf(claim: Claim, election: Election, visible: LockKind[]): Finding | undefined {
  if (election.some((lock) => lock.holder !== '' && lock.holder !== claim.holder)) {
    return { reason: 'halves-differ' };
  }
  const { pod, settings, holder, locks, acquiredAt = Infinity } = claim;
  const reused = locks.some((lock) => lock.reused) || acquiredAt < (startOf(pod) ?? -Infinity);
  if (isFixed(holder, pod, reused)) return { reason: 'fixed-holder' };
  const named = unlistedKinds(visible).find((kind) =>
    namesLock(settings.locks ?? [], pod.metadata.namespace, { ...locks[0], kind }),
  );
  return named && unlistedHalf(named, locks[0].namespace);
}

function latest(times: (number | undefined)[]): number | undefined {
  return times.every((time) => time !== undefined) ? Math.max(...times) : undefined;
}

/** The Leases that point to the pod. Its own namespace comes first, since others can make any number in theirs. */
export function leasesNaming(pod: Pod, locks: Lock[]): Lock[] {
  const isPods = ({ stamp, holder }: Lock): boolean =>
    stamp?.type === 'pod' ? stamp.writer === pod.metadata.uid : identify(holder, pod) !== undefined;
  const isFar = ({ namespace }: Lock): number => Number(namespace !== pod.metadata.namespace);
  return locks
    .filter((lock) => lock.kind === 'Lease' && isPods(lock))
    .sort((a, b) => isFar(a) - isFar(b))
    .slice(0, MAX_FENCED_LOCKS);
}
