/** The figures of one handover. */
import type { Handover } from '../../../lab/handover.ts';
import type { Change, History } from '../../../lab/index.ts';
import type { Scenario } from './scenarios.ts';
import type { Way } from './ways.ts';

/** Times are in seconds. */
export interface Sample {
  way: Way;
  /** From the end's cause, as is `release`. */
  newLeader: number;
  /** Absent if the lock expired, or was handed over. */
  release?: number;
  /** From the old leader's last accepted write to its successor's first. */
  gap: number;
  /** How long the try took in which the successor got the lock. During an offer, the webhook holds its write. */
  takeover: number;
  /** From the call that began it all until the old pod was gone. */
  gone: number;
  /** From the old leader's exit until the kubelet reported it. After an outage, from the API server's return. */
  report: number;
  /** From the exit until the successor's write of the Lease was stored. */
  signOff: number;
  /** The app was waiting for its restart when the API server returned. */
  backingOff?: boolean;
  byHook: boolean;
  offered: boolean;
  twoWriters: boolean;
}

/** The first status that shows the end of the app's first run. */
export function reportOfEnd(history: History, { leader }: Handover): Change | undefined {
  return history.changes('pods', leader.metadata.name).find(({ object }) => {
    const app = object.status.containerStatuses?.find(({ name }: { name: string }) => name === 'app');
    return app?.state.terminated || app?.restartCount > 0;
  });
}

export function sampleOf({ ending }: Scenario, way: Way, handover: Handover, history: History): Sample {
  // In a rollout the old leader works on until the Deployment gets round to deleting it.
  const start = typeof ending === 'object' ? handover.deletion()?.at : handover.startedAt;
  const since = (change?: { at: number }): number => ((change?.at ?? NaN) - (start ?? NaN)) / 1000;
  const [release, gap] = [handover.release(), handover.gap()];
  const exit = Date.parse(history.logged(handover.leader, 'exit')[0]?.fields.time);
  const sinceExit = (change?: Change): number => ((change?.at ?? NaN) - exit) / 1000;
  return {
    way,
    newLeader: since(handover.succession()),
    gap: (gap.to - gap.from) / 1000,
    takeover: handover.takeover() / 1000,
    gone: ((handover.removal()?.at ?? NaN) - handover.startedAt) / 1000,
    report: sinceExit(reportOfEnd(history, handover)),
    signOff: sinceExit(handover.succession()),
    offered: handover.offer() !== undefined,
    release: release && since(release),
    byHook: release?.by === 'lease-handoff-shim',
    twoWriters: handover.overlaps() > 0,
  };
}
