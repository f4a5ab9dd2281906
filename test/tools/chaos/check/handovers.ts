/** When each lock left a holder, and who freed it. */
import type { Facts, LockState, Write } from './facts.ts';

/**
 * `offer`: a successor's write to an offered lock was signed off. `lapse`: the controller freed it once it had gone
 * unrenewed for its duration. `expiry`: a candidate took it then. `unseen`: it changed hands too soon to have expired,
 * so the release was among the states that were missed.
 */
export const WAYS = ['shim', 'offer', 'controller', 'lapse', 'expiry', 'unseen'] as const;
export type Way = (typeof WAYS)[number];

export interface Handover {
  lock: string;
  /** The pod that held it. */
  pod: string;
  way: Way;
  /** Whether that holder had offered it, even if the offer was withdrawn. */
  offered: boolean;
  /** Whether it went from an offer straight to another holder. */
  taken: boolean;
  /** Whether `pod` wrote under it. If not, a holder that names no pod may have been another's. */
  worked: boolean;
  /** Its last renewal, and a duration later. */
  renewedAt: number;
  expiresAt: number;
  revision: number;
  at: number;
}

const MANAGERS: Record<string, Way> = { 'lease-handoff-shim': 'shim', 'lease-handoff': 'controller' };
/** client-go compares renewals in whole seconds, so it may count from one that is that much older. */
const ROUNDING_MS = 1000;
/** The gate keeps an offered lock for this much longer than its duration. */
const GATE_MARGIN_MS = 30_000;

export const byRevision = (a: { revision: number }, b: { revision: number }): number =>
  a.revision - b.revision;

/** A sign-off stays on the Lease, so only a new one counts. */
export const isSignedOff = (before: LockState, after: LockState): boolean =>
  after.holder !== '' && after.signedOff !== undefined && after.signedOff !== before.signedOff;

function wayOf(before: LockState, after: LockState): Way {
  if (!after.holder) {
    const way = MANAGERS[after.manager ?? ''] ?? 'unseen';
    return way === 'controller' && after.at >= before.renewedAt + before.durationMs ? 'lapse' : way;
  }
  if (isSignedOff(before, after) && before.offeredBy) return 'offer';
  const expiresAt = before.renewedAt + before.durationMs + (before.offeredBy ? GATE_MARGIN_MS : 0);
  return after.acquiredAt + ROUNDING_MS >= expiresAt ? 'expiry' : 'unseen';
}

/** One holder's time with a lock. */
interface Tenure {
  holder: string;
  since: number;
  offered: boolean;
}

/** The stamp is the product's word. So a holder that names no pod is that of the first pod to begin writing under it. */
function podOf({ holder, since }: Tenure, until: number, firstWrites: Write[]): string {
  const named = holder.split('_')[0] ?? '';
  if (firstWrites.some(({ pod }) => pod === named)) return named;
  const begun = firstWrites.filter(({ revision }) => revision < until);
  // If its acquisition was among the states that were missed, it began to write before it was seen.
  return (begun.find(({ revision }) => revision > since) ?? begun.at(-1))?.pod ?? named;
}

function handoversOfLock(states: LockState[], writes: Write[]): Handover[] {
  const firstWrites = [...Map.groupBy(writes, ({ term }) => term).values()].map((term) => term[0]!);
  const handovers: Handover[] = [];
  let tenure: Tenure | undefined;
  for (const [index, state] of states.entries()) {
    const { lock, holder, revision, at } = state;
    const before = states[index - 1];
    // An offer's blank holder is no release: the lock is still its holder's.
    if (state.offeredBy) {
      if (tenure) tenure.offered = true;
      continue;
    }
    if (tenure && before) {
      const way = wayOf(before, state);
      if (holder === tenure.holder && way !== 'offer') continue;
      const pod = podOf(tenure, revision, firstWrites);
      const taken = before.offeredBy !== undefined && holder !== '';
      const { offered, since } = tenure;
      const worked = writes.some(
        (write) => write.pod === pod && since < write.revision && write.revision < revision,
      );
      const { renewedAt, durationMs } = before;
      const expiresAt = renewedAt + durationMs;
      handovers.push({ lock, pod, way, offered, taken, worked, renewedAt, expiresAt, revision, at });
    }
    tenure = holder ? { holder, since: revision, offered: false } : undefined;
  }
  return handovers;
}

export function handoversOf({ locks, writes }: Pick<Facts, 'locks' | 'writes'>): Handover[] {
  const writesOf = Map.groupBy(writes.toSorted(byRevision), ({ lock }) => lock);
  return [...Map.groupBy(locks.toSorted(byRevision), ({ lock }) => lock)]
    .flatMap(([lock, states]) => handoversOfLock(states, writesOf.get(lock) ?? []))
    .sort(byRevision);
}
