/** A run's counts, as text. Pure. */
import type { Facts, Finding, ShimRun } from './check/facts.ts';
import { handoversOf, WAYS, type Handover } from './check/handovers.ts';
import { ownTimeMs } from './check/index.ts';
import { replacements } from './check/releases.ts';
import { table } from './table.ts';

const NO_ENDING = '(none: a fault, or a standby that was stopping)';
const WAY_HEADS = [
  'By the shim',
  'By offer',
  'By the controller',
  'By it, once expired',
  'Expired',
  'Not seen',
];

const byWay = (handovers: Handover[]): number[] =>
  WAYS.map((way) => handovers.filter((handover) => handover.way === way).length);

/** The newest ending of its pod, unless that has cost the pod this lock already. */
function endingsTable({ endings }: Facts, handovers: Handover[]): string {
  const used = new Set<string>();
  const groups = Map.groupBy(handovers, ({ lock, pod, at }) => {
    const index = endings.findLastIndex((ending) => ending.at <= at && ending.pods.includes(pod));
    const fresh = !used.has(`${index} ${pod} ${lock}`);
    used.add(`${index} ${pod} ${lock}`);
    return (fresh && endings[index]?.kind) || NO_ENDING;
  });
  const kinds = Map.groupBy(endings, ({ kind }) => kind);
  const rows = [...[...kinds.keys()].sort(), NO_ENDING].map((kind) => [
    kind,
    kinds.get(kind)?.length ?? '',
    ...byWay(groups.get(kind) ?? []),
  ]);
  return table(['Ending', 'Times', ...WAY_HEADS], [...rows, ['All', endings.length, ...byWay(handovers)]]);
}

function faultsTable({ faults }: Facts, handovers: Handover[]): string {
  const groups = Map.groupBy(
    handovers,
    ({ at }) => faults.find(({ from, to }) => from.at <= at && at <= to.at)?.kind,
  );
  const kinds = Map.groupBy(faults, ({ kind }) => kind);
  const rows = [...kinds.keys()]
    .sort()
    .map((kind) => [kind, kinds.get(kind)?.length ?? 0, ...byWay(groups.get(kind) ?? [])]);
  return table(
    ['Fault', 'Times', ...WAY_HEADS],
    [...rows, ['(between faults)', '', ...byWay(groups.get(undefined) ?? [])]],
  );
}

function waitsLine({ waitMs }: Facts, handovers: Handover[]): string {
  const waiting = handovers.filter(({ lock }) => lock in waitMs);
  const share = Math.round((100 * waiting.length) / Math.max(1, handovers.length));
  const offered = waiting.filter((handover) => handover.offered).length;
  const signedOff = waiting.filter(({ way }) => way === 'offer').length;
  return `With wait: ${waiting.length} handovers (${share}%). ${offered} of those locks were offered, and ${signedOff} passed by a sign-off.`;
}

function shimsLine(which: string, runs: ShimRun[]): string {
  const longest = (times: number[]): number => times.reduce((a, b) => Math.max(a, b), 0);
  return (
    `${runs.length} shims timed ${which}. The longest ran for ${longest(runs.map(({ livedMs }) => livedMs))} ms; ` +
    `without the time frozen or waiting for a CPU, ${longest(runs.map(ownTimeMs))} ms.`
  );
}

const TITLES: Record<Finding['verdict'], string> = {
  expiry: "Overlaps after a lock's expiry, which a standby would have had without the product",
  namesake: 'Overlaps under one holder string, in which the product had no part',
  'by-design': 'Late writes because the policy or the Fence was removed under a released leader',
  violation: 'VIOLATIONS',
};

export function summary(facts: Facts, findings: Finding[]): string {
  const handovers = handoversOf(facts);
  const { shims } = facts;
  return [
    endingsTable(facts, handovers),
    faultsTable(facts, handovers),
    `${handovers.length} handovers, ${facts.writes.length} accepted writes, ${facts.fencings.length} pods fenced.`,
    waitsLine(facts, handovers),
    `${replacements(facts).length} stranded leaders replaced.`,
    `Restarts after which the API server had only the backup: ${facts.faults.filter(({ removes, policySkipped }) => removes === 'apiserver' && policySkipped).length}`,
    shimsLine(
      'without wait',
      shims.filter(({ waitMs }) => waitMs === 0),
    ),
    shimsLine(
      'with wait',
      shims.filter(({ waitMs }) => waitMs > 0),
    ),
    ...Object.entries(TITLES).flatMap(([verdict, title]) => {
      const found = findings.filter((finding) => finding.verdict === verdict);
      return [`${title}: ${found.length}`, ...found.map(({ kind, detail }) => `  ${kind}: ${detail}`)];
    }),
  ].join('\n');
}
