import { styleText } from 'node:util';
import Table from 'cli-table3';
import { printable } from '../text.ts';
import { nameOf, type StatusDocument } from './document.ts';

type Row = StatusDocument['locks'][number];

const LINES = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
const SIDES = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'];
const NO_BORDERS = { ...Object.fromEntries([...LINES, ...SIDES].map((part) => [part, ''])), middle: '  ' };
const MAX_HOLDER = 40;

/** Names are qualified unless they are in the namespace that was asked for, or for a pod, in its lock's. */
export function renderTable({ locks, namespace }: StatusDocument): string[] {
  const table = new Table({
    head: ['LOCK', 'HELD BY', 'KNOWN BY', 'WORKLOAD', 'MODE', 'HANDOVER', 'STATUS'],
    chars: NO_BORDERS,
    style: { head: [], border: [], compact: true, 'padding-left': 0, 'padding-right': 0 },
  });
  for (const row of locks) {
    const { workload, mode } = row;
    const cells = [
      lockName(row, namespace),
      heldBy(row, namespace ?? row.namespace),
      row.knownBy,
      workload && nameOf(workload),
    ];
    table.push([...[...cells, mode, handoverOf(row)].map((cell) => printable(cell ?? '-')), statusOf(row)]);
  }
  return table
    .toString()
    .split('\n')
    .map((line) => line.trimEnd());
}

export function lockName({ kinds, namespace, name }: Row, home: string | null): string {
  return `${kinds.includes('Lease') ? '' : `${kinds[0]?.toLowerCase() ?? ''}:`}${namespace === home ? '' : `${namespace}/`}${name}`;
}

function heldBy({ pod, holder }: Row, home: string): string | null {
  if (pod)
    return `${pod.namespace === home ? '' : `${pod.namespace}/`}${pod.name}${pod.guessed ? ' (?)' : ''}`;
  if (holder === '') return null;
  return `"${holder.length > MAX_HOLDER ? `${holder.slice(0, MAX_HOLDER)}…` : holder}"`;
}

function handoverOf({ gapSeconds, takeoverSeconds, handoverSeconds, retryPeriod }: Row): string | null {
  const time = gapSeconds ?? takeoverSeconds ?? handoverSeconds;
  return time && `${gapSeconds ? 'gap ' : ''}${retryPeriod?.estimated ? '~' : ''}${time.min}-${time.max}s`;
}

function statusOf({ covered, pod, reasons, wait }: Row): string {
  if (wait?.state === 'waiting') return `${styleText('green', '√')} waiting`;
  const [first] = [...reasons, ...(wait?.reasons ?? [])];
  if (!first) return `${styleText('green', '√')} covered`;
  if (covered) return `${styleText('yellow', '‼')} ${first.code}`;
  return `${pod ? styleText('red', '×') : styleText('dim', '-')} ${first.code}`;
}
