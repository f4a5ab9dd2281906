/**
 * Whether a node is lost, from lists of the Leases that kubelets renew. Only their versions are compared, on our own
 * clock, so a node whose clock is wrong does not look silent.
 */
import type { Lease } from '../../model/kubernetes.ts';
import { overdueAt } from '../../model/locks/renewals.ts';

/** A kubelet renews four times in its Lease's duration, which is 40 s unless it is configured. */
export const USUAL_PERIOD_MS = 10_000;

export interface Heartbeat {
  resourceVersion: string;
  /** When the first list with this version had answered. */
  seenAt: number;
  /** When the last list with an earlier version was asked for, if there was one. */
  writtenAfter?: number;
  periodMs: number;
}

export interface Heartbeats {
  /** When the last list was asked for. What it shows is no older. */
  listedAt: number;
  byNode: ReadonlyMap<string, Heartbeat>;
}

export function withList(
  earlier: Heartbeats | undefined,
  leases: Lease[],
  askedAt: number,
  now: number,
): Heartbeats {
  const entries = leases.map(({ metadata: { name, resourceVersion }, spec }): [string, Heartbeat] => {
    const known = earlier?.byNode.get(name);
    const periodMs = Math.max((spec?.leaseDurationSeconds ?? 0) * 250, USUAL_PERIOD_MS);
    const seen = { resourceVersion, seenAt: now, writtenAfter: known && earlier?.listedAt, periodMs };
    return [name, known?.resourceVersion === resourceVersion ? known : seen];
  });
  return { listedAt: askedAt, byNode: new Map(entries) };
}

/** From when a list that still shows this version proves a missed heartbeat. */
export function missedAt(heartbeat: Heartbeat): number {
  return overdueAt(heartbeat, heartbeat.periodMs);
}

/**
 * Whether the node has missed its heartbeat, and most others have not. If they have, the fault is more likely the
 * network's or the control plane's, and there is nowhere better to go. A node with no heartbeat at all is not lost.
 * Only a heartbeat after `silentSince` counts for another node: an older list may be from before a partition.
 */
export function isLost({ listedAt, byNode }: Heartbeats, node: string, silentSince: number): boolean {
  const own = byNode.get(node);
  if (!own || listedAt < missedAt(own)) return false;
  const renewing = [...byNode.values()].filter(
    (other) =>
      other.seenAt > own.seenAt &&
      (other.writtenAfter ?? -Infinity) >= silentSince &&
      listedAt < missedAt(other),
  );
  return renewing.length > (byNode.size - 1) / 2;
}
