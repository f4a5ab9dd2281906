/** Gathers the reports of all parts into the few tables of the page. The detail stays in the file of results. */
import type { Results, Verdict } from './report.ts';

/** The first row is the heading. */
export type Table = string[][];
type Row = Record<string, string | undefined>;

const GAP = 'Gap: median (worst)';
const NEW_LEADER = 'New leader: median (worst)';
const OLD_POD = 'Until the old pod is gone';
/** The columns of a cost that the page shows. */
const HEADLINE = /median|one run|^CPU,|memory/i;

const code = (name: string): string => `\`${name}\``;

interface Part {
  name: string;
  /** The plot's title, without the name of the measure that begins it. */
  title: string;
  head: string[];
  rows: Row[];
}

function partsOf(results: Results): Part[] {
  return Object.entries(results).map(([name, { table, plot }]) => {
    const [head = [], ...rows] = table;
    return {
      name: code(name),
      title: plot?.title.replace(/^[^.]*\. /, '') ?? '',
      head,
      rows: rows.map((cells) => Object.fromEntries(head.map((column, i) => [column, cells[i]]))),
    };
  });
}

/** A time is never shown without the double leaders that it was bought with. */
function time(row: Row | undefined, column: string): string {
  if (!row) return '';
  const overlaps = Number(row['Two writers']);
  return `${row[column]}${overlaps > 0 ? `, **${overlaps} with two writers**` : ''}`;
}

function note(usual: Row = {}, ours: Row = {}): string {
  const stay = ours[OLD_POD]?.split(', ').at(-1);
  if (stay) return `The old pod stays ${stay}`;
  return [usual, ours].flatMap(({ Way, Note }) => (Note ? `${Way}: ${Note}` : [])).join('; ');
}

/** Each of these parts compares a way without lease-handoff and one with it, in that order. */
export function gapTable(results: Results): Table {
  const way = (row?: Row): string => `${row?.Way}: ${time(row, GAP)}`;
  const rows = partsOf(results)
    .filter(({ head }) => head.includes(GAP))
    .map(({ name, title, rows: [usual, ours] }) => [name, title, way(usual), way(ours), note(usual, ours)]);
  return [['Part', 'Case', 'Without lease-handoff', 'With it', 'Note'], ...rows];
}

export function newLeaderTable(results: Results): Table {
  const parts = partsOf(results).filter(({ head }) => head.includes(NEW_LEADER));
  const ways = [...new Set(parts.flatMap(({ rows }) => rows.map((row) => row.Way ?? '')))];
  const rows = parts.map(({ name, title, rows }) => [
    name,
    title,
    ...ways.map((way) =>
      time(
        rows.find((row) => row.Way === way),
        NEW_LEADER,
      ),
    ),
  ]);
  return [['Part', 'Case', ...ways], ...rows];
}

/** A part's first column names its cases. A bare number there gets that column's heading. */
export function costTable(results: Results): Table {
  const rows = partsOf(results)
    .filter(({ head }) => !head.includes(GAP) && !head.includes(NEW_LEADER))
    .flatMap(({ name, head: [first = '', ...columns], rows }) => {
      const label = ({ [first]: cell = '' }: Row): string =>
        /^[\d,]+$/.test(cell) ? `${cell} ${first}` : cell;
      return columns
        .filter((column) => HEADLINE.test(column))
        .map((column) => [name, column, rows.map((row) => `${label(row)}: ${row[column]}`).join('; ')]);
    });
  return [['Part', 'Figure', 'Measured'], ...rows];
}

function outcome({ measured, met }: Verdict): string {
  if (met === undefined) return 'not measured';
  return met ? measured : `${measured}: **missed**`;
}

/** Parts that have the same target and the same result share a row, so one that misses it stands alone. */
export function targetTable(results: Results): Table {
  const verdicts = Object.entries(results).flatMap(([name, { verdicts }]) =>
    verdicts.map((verdict) => ({ name, cells: [verdict.what, outcome(verdict), verdict.target] })),
  );
  const rows = [...Map.groupBy(verdicts, ({ cells }) => cells.join('\n')).values()].map((same) => [
    same.length > 3 ? `${same.length} parts` : same.map(({ name }) => code(name)).join(', '),
    ...(same[0]?.cells ?? []),
  ]);
  return [['Part', 'What', 'Measured', 'Target'], ...rows];
}
