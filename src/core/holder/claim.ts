import { type LockPattern, namesLock } from '../enrolment/lock-patterns.ts';
import type { Settings } from '../enrolment/settings.ts';
import type { Lock } from '../locks/lock.ts';
import type { Pod } from '../objects.ts';
import type { Finding } from '../reasons/index.ts';
import { parseTime } from '../time.ts';
import { identify, type Identity } from './identity.ts';

/** One election: a Lease, a ConfigMap, or the two of one name that make a multilock. */
export type Election = Lock[];

interface Enrolled {
  pod: Pod;
  settings: Settings;
}

/** An enrolled pod's case for being an election's holder. Rights and rivals are still to be checked. */
export interface Claim extends Identity, Enrolled {
  holder: string;
  /** The halves that name the holder. */
  locks: [Lock, ...Lock[]];
  /** The latest times of those halves, if each has them. */
  acquiredAt?: number;
  renewedAt?: number;
  /** Why the lock is not ours to free although the pod seems to hold it. */
  obstacle?: Finding;
}

/**
 * Undefined if the holder string is not the pod's. A finding if it could be, but the lock does not count as
 * this pod's. `configMapsVisible` says whether a ConfigMap half would be among `election`.
 */
export function claimOf(
  enrolled: Enrolled,
  election: Election,
  configMapsVisible: boolean,
): Claim | Finding | undefined {
  const claim = byName(enrolled, election);
  if (!claim) return undefined;
  return (
    outOfScope(claim, election) ?? { ...claim, obstacle: obstacleOf(claim, election, configMapsVisible) }
  );
}

/** The claim that the pod would have if its `locks` named this lock. That it does not is the obstacle. */
export function unnamedClaimOf(enrolled: Enrolled, election: Election): Claim | undefined {
  const claim = enrolled.settings.locks ? undefined : byName(enrolled, election);
  if (!claim || predatesPod(claim)) return undefined;
  const obstacle = outOfScope(claim, election);
  return obstacle && obstacle.reason !== 'protected-lock' ? { ...claim, obstacle } : undefined;
}

function byName({ pod, settings }: Enrolled, election: Election): Claim | undefined {
  const first = election.find((lock) => identify(lock.holder, pod));
  const identity = first && identify(first.holder, pod);
  if (!identity) return undefined;

  const { holder } = first;
  const locks: Claim['locks'] = [first, ...election.filter((l) => l !== first && l.holder === holder)];
  const acquiredAt = latest(locks.map((lock) => lock.acquiredAt));
  const renewedAt = latest(locks.map((lock) => lock.renewedAt));
  return { ...identity, pod, settings, holder, locks, acquiredAt, renewedAt };
}

function outOfScope(claim: Claim, election: Election): Finding | undefined {
  const { pod, settings, uniqueness, locks } = claim;
  const protection = election.find((lock) => lock.protection)?.protection;
  if (protection) return { reason: 'protected-lock', detail: protection };

  const { namespace } = pod.metadata;
  const patterns = settings.locks;
  // The halves of a multilock are one lock, so naming either names both.
  const isNamedIn = (list: LockPattern[] = []): boolean =>
    election.some((l) => namesLock(list, namespace, l));
  if (patterns) {
    if (!isNamedIn(patterns)) return { reason: 'not-in-locks' };
  } else if (uniqueness === 'stable' && locks[0].namespace !== namespace) {
    return { reason: 'other-namespace' };
  }
  // A bare star names nothing: under the node's name it would take in the locks of every program on that node.
  if (uniqueness === 'shared' && !isNamedIn(patterns?.filter(({ name }) => /[^*]/.test(name)))) {
    return { reason: 'shared-name' };
  }
  return predatesPod(claim) ? { reason: 'earlier-pod' } : undefined;
}

/**
 * When the holder last proved that it exists. A per-process string dates from its acquisition, whereas any
 * later process may take up a recurring one by renewing.
 */
function witnessedAt({ recurs, acquiredAt, renewedAt }: Claim): number | undefined {
  return recurs ? renewedAt : acquiredAt;
}

function predatesPod(claim: Claim): boolean {
  if (claim.uniqueness === 'random') return false;
  // startTime is on the node's clock, as the lock's times are.
  const started = parseTime(claim.pod.status?.startTime);
  return started === undefined || (witnessedAt(claim) ?? Infinity) < started;
}

function obstacleOf(claim: Claim, election: Election, configMapsVisible: boolean): Finding | undefined {
  if (election.some((lock) => lock.holder !== '' && lock.holder !== claim.holder)) {
    return { reason: 'halves-differ' };
  }
  const configMap = { ...claim.locks[0], kind: 'ConfigMap' } as const;
  const named = namesLock(claim.settings.locks ?? [], claim.pod.metadata.namespace, configMap);
  return named && !configMapsVisible ? { reason: 'half-unreadable' } : undefined;
}

function latest(times: (number | undefined)[]): number | undefined {
  return times.every((time) => time !== undefined) ? Math.max(...times) : undefined;
}
