/** What `status` says of one lock. */
import type { Mode } from '../../../enrolment/rules/settings.ts';
import type { LockKind } from '../../../objects/locks/lock.ts';
import type { Finding } from '../../../objects/reasons/index.ts';
import type { Coverage, Release } from './coverage.ts';
import { type Held, type Holding, isHeld } from './holdings.ts';
import { type Measured, measuredGap, type Range } from './measured.ts';
import type { Setup } from './setup.ts';
import { NO_TIMES, type Times, timesOf } from './times.ts';
import { judgeWait, type WaitStatus } from './waiting.ts';
import { type Workload, workloadIn, workloadKey } from './workloads.ts';

export interface LockStatus extends Times {
  namespace: string;
  name: string;
  /** Both, for a multilock. */
  kinds: LockKind[];
  holder: string;
  leaseDurationSeconds: number | null;
  pod: { namespace: string; name: string; guessed: boolean } | null;
  /** How the holder is known to be that pod. */
  knownBy: 'stamp' | 'name' | null;
  workload: Workload | null;
  mode: Mode | null;
  covered: boolean;
  release: Release;
  /** The time without a leader at the workload's last deletions, in its present mode. All other times are estimates. */
  measuredGapSeconds: Range | null;
  wait: WaitStatus | null;
  reasons: Finding[];
}

interface Context {
  setup: Setup;
  now: number;
  /** By `workloadKey`. */
  measured: Map<string, Measured>;
}

export function lockStatus(holding: Holding, coverage: Coverage, context: Context): LockStatus {
  const { lock, election, gone } = holding;
  const { mode, release, findings } = coverage;
  const row = {
    namespace: lock.namespace,
    name: lock.name,
    kinds: election.map(({ kind }) => kind).sort(),
    holder: lock.holder,
    leaseDurationSeconds: lock.durationSeconds ?? null,
    pod: null,
    knownBy: null,
    workload: gone?.workload ?? null,
    mode: mode ?? null,
    covered: release !== 'on-expiry',
    release,
    ...NO_TIMES,
    measuredGapSeconds: null,
    wait: null,
    reasons: findings,
  };
  return isHeld(holding) ? { ...row, ...ofHolder(holding, coverage, context) } : row;
}

function ofHolder(held: Held, coverage: Coverage, context: Context): Partial<LockStatus> {
  const { lock, pod, guessed } = held;
  const workload = workloadIn(pod);
  const wait = waitStatus(held, coverage, context);
  const times = timesOf(held, coverage.release, wait);
  // A lock that is not covered is left to the app or to its expiry, as in observe mode.
  const handledAs = (
    { 'before-stop': 'pre-stop', 'after-exit': 'after-exit', 'on-expiry': 'observe' } as const
  )[coverage.release];
  const measured = context.measured.get(workloadKey(workload));
  return {
    pod: { namespace: pod.metadata.namespace, name: pod.metadata.name, guessed },
    knownBy: lock.stamp?.type === 'pod' ? 'stamp' : 'name',
    workload,
    ...times,
    measuredGapSeconds: measuredGap(measured, handledAs, times.gapSeconds !== null),
    wait: wait ?? null,
  };
}

/** A lock that is not covered is not offered either, and for the same reasons. */
function waitStatus(
  held: Held,
  { claims, findings }: Coverage,
  { setup, now }: Context,
): WaitStatus | undefined {
  const wait = judgeWait(held, claims ?? [], setup, now);
  if (claims || !wait?.seconds || wait.state === 'waiting') return wait;
  return { ...wait, state: 'declined', reasons: findings };
}
