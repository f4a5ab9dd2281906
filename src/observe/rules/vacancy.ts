/** What becomes of a lock after its release. */
import type { Claim } from '../../holder/rules/claim.ts';
import type { Election } from '../../model/locks/lock.ts';

const LEAST_STALL_MS = 60_000;
/** A lock can claim any duration, and a timer of over 24 days would fire at once. */
const MOST_STALL_MS = 3_600_000;

export function stallsAfterMs({ locks }: Claim): number {
  const durations = locks.map((lock) => (lock.durationSeconds ?? 0) * 1000);
  return Math.min(Math.max(LEAST_STALL_MS, ...durations), MOST_STALL_MS);
}

/** Whether the lock is held again: by another holder, or by a new process under the same holder string. */
export function isRetaken({ holder, renewedAt = Infinity }: Claim, election: Election): boolean {
  return election.some((l) => l.holder !== '' && (l.holder !== holder || (l.renewedAt ?? 0) > renewedAt));
}
