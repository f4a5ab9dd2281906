/** Of no samples, each is NaN, which meets no target. */

/** Interpolates between the two nearest samples. */
export function quantile(samples: number[], fraction: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const rank = (sorted.length - 1) * fraction;
  const [below = NaN, above = NaN] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
  return below + (above - below) * (rank % 1);
}

export const median = (samples: number[]): number => quantile(samples, 0.5);
export const least = (samples: number[]): number => quantile(samples, 0);
export const most = (samples: number[]): number => quantile(samples, 1);

/** A B C, C B A, A B C and so on, so that a machine that drifts favours none of them. */
export const interleave = <T>(cases: readonly T[], rounds: number): T[] =>
  Array.from({ length: rounds }, (_, round) => (round % 2 ? cases.toReversed() : cases)).flat();
