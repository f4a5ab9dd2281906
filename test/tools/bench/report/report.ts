/** What a part of the benchmark gives. */

export interface Verdict {
  what: string;
  measured: string;
  target: string;
  /** Absent if this lab cannot measure it. */
  met?: boolean;
}

/** One row of the plot. */
export interface Series {
  name: string;
  kind: 'product' | 'alternative' | 'unsafe';
  seconds: number[];
}

export interface Report {
  /** The first row is the heading. */
  table: string[][];
  verdicts: Verdict[];
  plot?: { title: string; series: Series[] };
}

/** By the name of the part, each with its date and hardware. */
export type Results = Record<string, Report & { conditions: string }>;

export type Unit = (value: number) => string;

const unit =
  (format: Unit): Unit =>
  (value) =>
    Number.isFinite(value) ? format(value) : 'n/a';

export const count = unit((value) => Math.round(value).toLocaleString('en-US'));
export const seconds = unit((value) => `${value.toFixed(value < 10 ? 2 : 1)} s`);
export const milliseconds = unit((value) => `${value.toFixed(Math.abs(value) < 10 ? 2 : 0)} ms`);
export const times = unit((value) => `${value.toFixed(value < 10 ? 2 : 1)} times`);
export const megabytes = unit((value) => `${value.toFixed(0)} MB`);
export const percent = unit((value) => `${(value * 100).toFixed(1)}%`);

/** The limit is written as it was stated, without the measurement's decimals. */
const judge =
  (words: string, holds: (value: number, limit: number) => boolean) =>
  (what: string, value: number, limit: number, format: Unit): Verdict => ({
    what,
    measured: format(value),
    target: `${words} ${format(limit).replace(/(\.\d*[1-9])0+\b|\.0+\b/, '$1')}`,
    met: Number.isFinite(value) && holds(value, limit),
  });

export const notMeasured = ({ what, target }: Verdict): Verdict => ({ what, measured: 'n/a', target });
export const isMissed = ({ met }: Verdict): boolean => met === false;
export const isMeasured = ({ met }: Verdict): boolean => met !== undefined;

export const atLeast = judge('at least', (value, limit) => value >= limit);
export const atMost = judge('at most', (value, limit) => value <= limit);
