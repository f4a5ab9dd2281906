/** The table of locks, and the table of past handovers. */
import { styleText } from 'node:util';
import { printable } from '../../text.ts';
import type { Range } from '../rules/history.ts';
import { workloadKey } from '../rules/workloads.ts';
import { nameOf, titleOf } from '../commands.ts';
import type { LockStatus, Report } from '../report.ts';

const MAX_HOLDER = 40;

/** Names are qualified unless they are in the namespace that was asked for, or for a pod, in its lock's. */
export function renderTable({ locks, namespace, warnings }: Report): string[] {
  const warned = new Set(warnings.map(({ workload, code }) => `${workloadKey(workload)} ${code}`));
  const rows = locks.map((row) => {
    const { workload, mode } = row;
    const cells = [
      lockName(row, namespace),
      heldBy(row, namespace ?? row.namespace),
      row.knownBy,
      workload && nameOf(workload),
      mode,
      handoverOf(row),
    ];
    const defeats = ['ready-only-as-leader', ...(mode === 'pre-stop' ? ['drains-in-own-hook'] : [])];
    const warning = defeats.find((code) => workload && warned.has(`${workloadKey(workload)} ${code}`));
    return [...cells.map((cell) => printable(cell ?? '-')), statusOf(row, warning)];
  });
  return columns(['LOCK', 'HELD BY', 'KNOWN BY', 'WORKLOAD', 'MODE', 'HANDOVER', 'STATUS'], rows);
}

export function renderHistory({ history, namespace }: Report): string[] {
  const rows = history.map(
    ({ workload, handovers, savedSeconds, drainSeconds, leaderlessSeconds, freedBy }) =>
      [
        workload.namespace === namespace ? nameOf(workload) : titleOf(workload),
        String(handovers),
        savedSeconds > 0 ? `~${duration(savedSeconds)}` : '0s',
        drainSeconds ? span(drainSeconds) : '-',
        leaderlessSeconds ? span(leaderlessSeconds) : '-',
        freedBy.join(', ') || '-',
      ].map(printable),
  );
  return columns(['WORKLOAD', 'HANDOVERS', 'SAVED', 'LAST DRAINS', 'LAST GAPS', 'FREED BY'], rows);
}

/** The last column is not padded, so it alone may have colours. */
function columns(head: string[], rows: string[][]): string[] {
  const widths = head
    .slice(0, -1)
    .map((title, i) => rows.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), title.length));
  return [head, ...rows].map((row) => row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join('  '));
}

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)}s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)}m` : `${Math.round(seconds / 3600)}h`;
}

function span({ min, max }: Range): string {
  const ends = [min, max].map((seconds) =>
    seconds < 10 ? Math.round(seconds * 10) / 10 : Math.round(seconds),
  );
  return `${[...new Set(ends)].join('-')}s`;
}

export function lockName({ kinds, namespace, name }: LockStatus, implied: string | null): string {
  return `${kinds.includes('Lease') ? '' : `${kinds[0]?.toLowerCase() ?? ''}:`}${namespace === implied ? '' : `${namespace}/`}${name}`;
}

function heldBy({ pod, holder }: LockStatus, implied: string): string | null {
  if (pod)
    return `${pod.namespace === implied ? '' : `${pod.namespace}/`}${pod.name}${pod.guessed ? ' (?)' : ''}`;
  if (holder === '') return null;
  return `"${holder.length > MAX_HOLDER ? `${holder.slice(0, MAX_HOLDER)}…` : holder}"`;
}

function handoverOf(row: LockStatus): string | null {
  const { measuredGapSeconds, gapSeconds, takeoverSeconds, handoverSeconds, startup } = row;
  if (measuredGapSeconds) return `gap ${span(measuredGapSeconds)}`;
  if (gapSeconds) return `gap ~${span(gapSeconds)}`;
  const time = takeoverSeconds ?? handoverSeconds;
  return time && `~${span({ min: time.min, max: time.max + (startup?.seconds ?? 0) })}`;
}

function statusOf({ covered, pod, reasons, wait }: LockStatus, warning: string | undefined): string {
  if (wait?.state === 'waiting') return `${styleText('green', '√')} waiting`;
  const first = [...reasons, ...(wait?.reasons ?? [])][0]?.code ?? warning;
  if (!first) return `${styleText('green', '√')} covered`;
  if (covered) return `${styleText('yellow', '‼')} ${first}`;
  return `${pod || first === 'holder-gone' ? styleText('red', '×') : styleText('dim', '-')} ${first}`;
}
