/** Judges a run. It is pure, and shares no code with the product, whose mistakes it would otherwise repeat. */
import {
  BESIDE_PROXY,
  isDuring,
  LONG_OUTAGE,
  LOST_NODE,
  type Ending,
  type Facts,
  type Finding,
  type ShimRun,
} from './facts.ts';
import { handoversOf } from './handovers.ts';
import { lateWrites } from './late-writes.ts';
import { gateBreaches, overstayedOffers } from './offers.ts';
import { groundlessReleases, replacements, wrongDeletions } from './releases.ts';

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
  const inOutage = (at: number): boolean => outages.some((fault) => isDuring(fault, at));
  return refusals
    .filter(({ message, at }) => /lease-handoff|webhook/.test(message) || !inOutage(at))
    .map(({ message }) => message);
}

export const ownTimeMs = ({ livedMs, starvedMs, frozenMs }: ShimRun): number =>
  livedMs - starvedMs - frozenMs;

function lateShutdowns({ shims }: Facts): string[] {
  return shims
    .filter((run) => ownTimeMs(run) > run.waitMs + LONGEST_HOLD_UP_MS)
    .map(
      ({ pod, livedMs, starvedMs, frozenMs, waitMs }) =>
        `the shim of ${pod}, with a wait of ${waitMs} ms, ran for ${livedMs} ms: ${starvedMs} without a CPU, and ${frozenMs} frozen`,
    );
}

/** A product that does nothing breaks no promise, and a run that saw nothing finds no fault. */
function missingEvidence(facts: Facts): string[] {
  const { writes, writesMissed, shims, faults, endings } = facts;
  const handovers = handoversOf(facts);
  const ways = new Set(handovers.map(({ way }) => way));
  const had = (fault: string): boolean => faults.some(({ kind }) => kind === fault);
  const crashes = endings.filter(({ kind }) => kind === BESIDE_PROXY);
  const isFreed = ({ pods, at }: Ending): boolean =>
    handovers.find((each) => pods.includes(each.pod) && each.at >= at)?.way === 'controller';
  const gaps = {
    'no write was recorded': writes.length === 0,
    'some writes were not recorded': writesMissed,
    'no shim was timed': shims.length === 0,
    'no shim freed a lock': !ways.has('shim'),
    'no lock passed by offer': !ways.has('offer'),
    'the controller freed no lock': !ways.has('controller'),
    'no expired lock was freed': had(LONG_OUTAGE) && !ways.has('lapse'),
    'no stranded leader was replaced': had(LOST_NODE) && replacements(facts).length === 0,
    'no lock was freed beside a proxy': crashes.length > 0 && !crashes.some(isFreed),
  };
  return Object.entries(gaps).flatMap(([gap, found]) => (found ? [gap] : []));
}

export function check(facts: Facts): Finding[] {
  return [
    ...lateWrites(facts),
    ...groundlessReleases(facts).map(violation('no-grounds')),
    ...wrongDeletions(facts).map(violation('leader-deleted')),
    ...gateBreaches(facts).map(violation('gate-open')),
    ...healthyFenced(facts).map(violation('healthy-fenced')),
    ...refusedPods(facts).map(violation('pod-refused')),
    ...lateShutdowns(facts).map(violation('late-shutdown')),
    ...[...facts.leaks, ...overstayedOffers(facts)].map(violation('leak')),
    ...facts.leaderless.map(violation('leaderless')),
    ...missingEvidence(facts).map(violation('no-evidence')),
  ];
}
