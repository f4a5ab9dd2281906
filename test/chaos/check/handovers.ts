/** When each lock left a holder, and who freed it. */
import type { LockState } from './facts.ts';

/** `unseen`: it changed hands too soon to have expired, so the release was among the states that were missed. */
export const WAYS = ['shim', 'controller', 'expiry', 'unseen'] as const;
export type Way = (typeof WAYS)[number];

export interface Handover {
  lock: string;
  /** The pod that held it. */
  pod: string;
  way: Way;
  revision: number;
  at: number;
}

const MANAGERS: Record<string, Way> = { 'lease-handoff-shim': 'shim', 'lease-handoff': 'controller' };
/** client-go compares renewals in whole seconds, so it may count from one that is that much older. */
const ROUNDING_MS = 1000;

export const podOf = (holder: string): string => holder.split('_')[0] ?? '';

function wayOf(before: LockState, after: LockState): Way {
  if (!after.holder) return MANAGERS[after.manager ?? ''] ?? 'unseen';
  return after.acquiredAt + ROUNDING_MS >= before.renewedAt + before.durationMs ? 'expiry' : 'unseen';
}

export function handoversOf(states: LockState[]): Handover[] {
  const last = new Map<string, LockState>();
  return states
    .toSorted((a, b) => a.revision - b.revision)
    .flatMap((state) => {
      const { lock, revision, at } = state;
      const before = last.get(lock);
      last.set(lock, state);
      if (!before?.holder || before.holder === state.holder) return [];
      return [{ lock, pod: podOf(before.holder), way: wayOf(before, state), revision, at }];
    });
}
