import type { ClusterCache } from '../cluster/cache/cluster.ts';

/** Since when every watch has run without a break, on the monotonic clock. Infinity while one is broken. */
export function contactSince({ reflectors }: ClusterCache): number {
  const watches = reflectors.filter(({ setAside }) => !setAside);
  return Math.max(...watches.map(({ unbrokenSince }) => unbrokenSince ?? Infinity));
}
