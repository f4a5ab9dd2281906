/** Judges a run. It is pure, and shares no code with the product, whose mistakes it would otherwise repeat. */
import type { Facts, Finding } from './facts.ts';
import { handoversOf } from './handovers.ts';
import { lateWrites } from './late-writes.ts';

const LONGEST_HOLD_UP_MS = 2000;

const violation =
  (kind: Finding['kind']) =>
  (detail: string): Finding => ({ verdict: 'violation', kind, detail });

function healthyFenced({ fencings, deletedAt }: Facts): string[] {
  return fencings
    .filter(({ uid, at }) => (deletedAt[uid] ?? Infinity) > at)
    .map(({ pod, revision }) => `${pod} was fenced at revision ${revision}, while it was not being deleted`);
}

/** An API server that is down refuses everything. That is the product's doing only if the answer names it. */
function refusedPods({ refusals, faults }: Facts): string[] {
  const outages = faults.filter(({ removes }) => removes === 'apiserver');
  const inOutage = (at: number): boolean => outages.some(({ from, to }) => from.at <= at && at <= to.at);
  return refusals
    .filter(({ message, at }) => /lease-handoff|webhook/.test(message) || !inOutage(at))
    .map(({ message }) => message);
}

function lateShutdowns({ shims }: Facts): string[] {
  return shims
    .filter(({ livedMs, starvedMs }) => livedMs - starvedMs > LONGEST_HOLD_UP_MS)
    .map(
      ({ pod, livedMs, starvedMs }) =>
        `the shim of ${pod} ran for ${livedMs} ms, ${starvedMs} of them without a CPU`,
    );
}

/** A product that does nothing breaks no promise, and a run that saw nothing finds no fault. */
function missingEvidence({ writes, writesMissed, locks, shims }: Facts): string[] {
  const ways = new Set(handoversOf(locks).map(({ way }) => way));
  const gaps = {
    'no write was recorded': writes.length === 0,
    'some writes were not recorded': writesMissed,
    'no shim was timed': shims.length === 0,
    'no shim freed a lock': !ways.has('shim'),
    'the controller freed no lock': !ways.has('controller'),
  };
  return Object.entries(gaps).flatMap(([gap, found]) => (found ? [gap] : []));
}

export function check(facts: Facts): Finding[] {
  return [
    ...lateWrites(facts),
    ...healthyFenced(facts).map(violation('healthy-fenced')),
    ...refusedPods(facts).map(violation('pod-refused')),
    ...lateShutdowns(facts).map(violation('late-shutdown')),
    ...facts.leaks.map(violation('leak')),
    ...facts.leaderless.map(violation('leaderless')),
    ...missingEvidence(facts).map(violation('no-evidence')),
  ];
}
