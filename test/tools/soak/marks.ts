/** The soak's pass marks. Pure. */

export interface ReplicaSample {
  /** Differs after a restart. */
  process: string;
  residentMiB: number;
  /** The old space holds what survives collections, so a leak shows there first. */
  oldSpaceMiB: number;
  descriptors: number;
}

export interface Sample {
  replicas: ReplicaSample[];
  leaders: number;
  entries: number;
  marks: number;
}

export interface Mark {
  what: string;
  value: number;
  limit: number;
}

/** The first third is left to the heap to find its size. */
function thirds<T>(series: T[]): { middle: T[]; last: T[] } {
  const size = Math.floor(series.length / 3);
  return { middle: series.slice(-2 * size, -size), last: series.slice(-size) };
}

/** Garbage and sockets in use come and go. A leak lifts the troughs between them. */
function growth(series: number[]): number {
  const { middle, last } = thirds(series);
  return Math.min(...last) - Math.min(...middle);
}

/** It needs three samples or more. Each figure of the replicas is that of the worse one. */
export function marksOf(samples: Sample[], locks: number): Mark[] {
  const replicas = [
    ...Map.groupBy(
      samples.flatMap((sample) => sample.replicas),
      (each) => each.process,
    ).values(),
  ];
  const worst = (
    field: Exclude<keyof ReplicaSample, 'process'>,
    measure: (series: number[]) => number,
  ): number => Math.max(...replicas.map((series) => measure(series.map((sample) => sample[field]))));
  const peak = (series: number[]): number => Math.max(...series);
  const most = (field: 'leaders' | 'entries' | 'marks'): number =>
    peak(samples.map((sample) => sample[field]));

  return [
    {
      what: 'Replicas that restarted',
      value: replicas.length - (samples[0]?.replicas.length ?? 0),
      limit: 0,
    },
    { what: 'Resident memory, peak (MiB)', value: worst('residentMiB', peak), limit: 256 },
    { what: 'Resident memory, growth (MiB)', value: worst('residentMiB', growth), limit: 10 },
    { what: 'Old heap, growth (MiB)', value: worst('oldSpaceMiB', growth), limit: 3 },
    { what: 'Sockets and files, peak', value: worst('descriptors', peak), limit: 100 },
    // One socket lost at each reopening of one watch would be 24 in ten minutes.
    { what: 'Sockets and files, growth', value: worst('descriptors', growth), limit: 4 },
    // A handover can show the old Leader beside the new one.
    { what: 'Leaders, peak', value: most('leaders'), limit: 2 * locks },
    // An entry outlives its pod by 30 s, in which the soak ends three more leaders of that lock at most.
    { what: 'Fence entries, peak', value: most('entries'), limit: 4 * locks },
    { what: 'Marks, peak', value: most('marks'), limit: locks },
  ];
}
