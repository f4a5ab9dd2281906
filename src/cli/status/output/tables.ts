/** The table of locks, and the table of past handovers. */
import { styleText } from 'node:util';
import { printable } from '../../text.ts';
import type { Range } from '../rules/history.ts';
import { workloadKey } from '../rules/workloads.ts';
import { nameOf, titleOf } from '../commands.ts';
import type { LockStatus, Report } from '../report.ts';

const MAX_HOLDER = 40;
const LEAST_NAME = 12;
const SPACING = '  ';

/** Names are qualified unless they are in the namespace that was asked for, or for a pod, in its lock's. */
export function renderTable({ locks, namespace, warnings }: Report, width: number, wide: boolean): string[] {
  const deadlocked = new Set(
    warnings.flatMap(({ workload, code }) => (code === 'ready-only-as-leader' ? workloadKey(workload) : [])),
  );
  const rows = locks.map((row) => {
    const { workload, mode, knownBy, measuredGapSeconds } = row;
    const [holder, owner] = [heldBy(row, namespace ?? row.namespace), workload && nameOf(workload)];
    const middle = wide
      ? [holder, knownBy, owner, mode, handoverOf(row)]
      : [owner ?? holder, mode, measuredGapSeconds && span(measuredGapSeconds)];
    const warning = workload && deadlocked.has(workloadKey(workload)) ? 'ready-only-as-leader' : undefined;
    return [lockName(row, namespace), ...middle, statusOf(row, warning)];
  });
  const head = wide ? ['HELD BY', 'KNOWN BY', 'WORKLOAD', 'MODE', 'HANDOVER'] : ['WORKLOAD', 'MODE', 'GAP'];
  const marks = { '√': 'green', '‼': 'yellow', '×': 'red' } as const;
  const painted = new Map(Object.entries(marks).map(([mark, colour]) => [mark, styleText(colour, mark)]));
  return columns(['LOCK', ...head, 'STATUS'], rows, width).map((line, i) =>
    locks[i - 1]?.leaderlessSeconds
      ? styleText('red', line)
      : line.replace(/[√‼×](?=[\w ,-]+$)/, (mark) => painted.get(mark) ?? mark),
  );
}

export function renderHistory({ history, namespace }: Report): string[] {
  const rows = history.map(
    ({ workload, handovers, savedSeconds, drainSeconds, leaderlessSeconds, freedBy }) => [
      workload.namespace === namespace ? nameOf(workload) : titleOf(workload),
      String(handovers),
      savedSeconds > 0 ? `~${duration(savedSeconds)}` : '0s',
      drainSeconds && span(drainSeconds),
      leaderlessSeconds && span(leaderlessSeconds),
      freedBy.join(', ') || null,
    ],
  );
  return columns(['WORKLOAD', 'HANDOVERS', 'SAVED', 'LAST DRAINS', 'LAST GAPS', 'FREED BY'], rows, Infinity);
}

/** To fit the width, the first two columns, which hold names, are cut in the middle. */
function columns(head: string[], body: (string | null)[][], width: number): string[] {
  const rows = [head, ...body.map((row) => row.map((cell) => printable(cell ?? '-')))];
  const [first = 0, second = 0, ...rest] = head.map((_, i) =>
    rows.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), 0),
  );
  const taken = rest.reduce((sum, each) => sum + each + SPACING.length, SPACING.length);
  const room = Math.max(2 * LEAST_NAME, width - taken);
  const left = Math.min(first, Math.max(Math.ceil(room / 2), room - second));
  const widths = [left, Math.min(second, room - left), ...rest];
  return rows.map((row) =>
    row
      .map((cell, i) => fit(cell, widths[i] ?? 0))
      .join(SPACING)
      .trimEnd(),
  );
}

function fit(text: string, width: number): string {
  const head = Math.ceil(width / 2);
  return text.length <= width ? text.padEnd(width) : `${text.slice(0, head)}…${text.slice(head + 1 - width)}`;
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

export function endingsIn(uncovered: LockStatus['uncovered']): string {
  return uncovered.map(({ ending }) => ending.replace('-', ' ')).join(', ');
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

function statusOf(row: LockStatus, warning: string | undefined): string {
  const { release, pod, reasons, uncovered, wait, leaderlessSeconds } = row;
  if (leaderlessSeconds) return `× nobody has led for ${duration(leaderlessSeconds)}`;
  if (wait?.state === 'waiting') return '√ waiting';
  const first = [...reasons, ...(wait?.reasons ?? [])][0]?.code ?? warning;
  if (release === 'on-expiry') return `${pod || first === 'holder-gone' ? '×' : '-'} ${first ?? ''}`;
  if (uncovered.length > 0) return `‼ except ${endingsIn(uncovered)}`;
  return first ? `‼ covered, ${first}` : '√ covered';
}
