/** A run's counts, as text. Pure. */
import type { Facts, Finding } from './check/facts.ts';
import { handoversOf, WAYS, type Handover } from './check/handovers.ts';
import { table } from './table.ts';

const NO_ENDING = '(none: a fault, or a standby that was stopping)';
const WAY_HEADS = ['By the shim', 'After exit', 'Expired', 'Not seen'];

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

const TITLES: Record<Finding['verdict'], string> = {
  expiry: "Overlaps after a lock's plain expiry, in which the product had no part",
  namesake: 'Overlaps of a force-deleted pod and its namesake, in which the product had no part',
  'by-design': 'Late writes because the policy or the Fence was removed under a released leader',
  violation: 'VIOLATIONS',
};

export function summary(facts: Facts, findings: Finding[]): string {
  const handovers = handoversOf(facts.locks);
  const longest = (times: number[]): number => times.reduce((a, b) => Math.max(a, b), 0);
  const { shims } = facts;
  return [
    endingsTable(facts, handovers),
    faultsTable(facts, handovers),
    `${handovers.length} handovers, ${facts.writes.length} accepted writes, ${facts.fencings.length} pods fenced.`,
    `Restarts after which the API server had only the backup: ${facts.faults.filter(({ removes, policySkipped }) => removes === 'apiserver' && policySkipped).length}`,
    `${shims.length} shims timed. The longest ran for ${longest(shims.map(({ livedMs }) => livedMs))} ms; ` +
      `without waits for a CPU, ${longest(shims.map(({ livedMs, starvedMs }) => livedMs - starvedMs))} ms.`,
    ...Object.entries(TITLES).flatMap(([verdict, title]) => {
      const found = findings.filter((finding) => finding.verdict === verdict);
      return [`${title}: ${found.length}`, ...found.map(({ kind, detail }) => `  ${kind}: ${detail}`)];
    }),
  ].join('\n');
}
