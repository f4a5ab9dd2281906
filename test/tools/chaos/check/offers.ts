/** What must hold of an offer besides one writer: the gate keeps the lock, and the offer ends. */
import { isDuring, type Facts, type Fault, type LockState } from './facts.ts';
import { byRevision, handoversOf } from './handovers.ts';

/** After `stop` an offer stands through the app's drain and the kubelet's report, which a busy machine delays. */
const OVERSTAY_MS = 15_000;

/** States of a lock are missed only while the API server is down. */
export function gateBreaches(facts: Facts): string[] {
  const outages = facts.faults.filter(({ removes }) => removes === 'apiserver');
  return handoversOf(facts)
    .filter(({ taken, way }) => taken && way === 'unseen')
    .filter(({ at }) => !outages.some((fault) => isDuring(fault, at)))
    .map(
      ({ lock, pod, revision }) => `${lock}, offered by ${pod}, was taken with no sign-off at ${revision}`,
    );
}

function timeWithoutFaults(start: number, end: number, faults: Fault[]): number {
  const overlap = ({ from, to }: Fault): number =>
    Math.max(0, Math.min(end, to.at) - Math.max(start, from.at));
  return faults.reduce((left, fault) => left - overlap(fault), end - start);
}

/** Offers that ended far too late. One that never ends is among the leaks at the end of the run. */
export function overstayedOffers({ locks, faults, waitMs }: Facts): string[] {
  const began = new Map<string, LockState>();
  return locks.toSorted(byRevision).flatMap((state) => {
    const { lock, offeredBy } = state;
    const first = began.get(lock);
    if (first?.offeredBy === offeredBy) return [];
    if (offeredBy) began.set(lock, state);
    else began.delete(lock);
    if (!first || timeWithoutFaults(first.at, state.at, faults) <= (waitMs[lock] ?? 0) + OVERSTAY_MS)
      return [];
    return [`the offer of ${lock} at revision ${first.revision}, which stood for ${state.at - first.at} ms`];
  });
}
