/** Whether a workload would gain from pre-stop, and what speaks against it. */
import { whyNeverBeforeStop } from '../../../hook/rules/leader.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../inject/rules/hook.ts';
import { assessPreStop } from '../../../inject/rules/plan.ts';
import { ownGraceSeconds } from '../../../inject/rules/wait.ts';
import { CONTAINER_ANNOTATION } from '../../../objects/names.ts';
import { ownerOf } from '../../../objects/pods.ts';
import type { Finding } from '../../../objects/reasons/index.ts';
import type { Held } from './holdings.ts';
import { type Measured, SLOW_DRAIN_SECONDS, usualDrainSeconds } from './measured.ts';
import { drainsInOwnHook, ownHookSeconds } from './own-hook.ts';
import { asLabelled } from './settings.ts';
import type { Setup } from './setup.ts';
import { outsideCredentials } from './signs.ts';
import type { Subject } from './workloads.ts';

/** The measured drain that pre-stop would save, if that is worth it. The app's own sleep is not part of it. */
export function slowDrainSeconds({ held, measured }: Subject): number | undefined {
  const seconds = (usualDrainSeconds(measured) ?? 0) - ownHookSeconds(held[0].pod).min;
  return seconds >= SLOW_DRAIN_SECONDS ? Math.round(seconds) : undefined;
}

/** A spec cannot show that pre-stop is safe, so any sign against it decides. */
export function againstPreStop({ held, measured }: Subject, setup: Setup): Finding[] {
  const { pod } = held[0];
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  if (pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  if (!ownerOf(pod)) return [{ reason: 'not-recreated' }];
  const { annotations } = asLabelled(pod, setup).metadata;
  const { findings } = assessPreStop(pod.spec, annotations?.[CONTAINER_ANNOTATION]);
  const drain = drainsInOwnHook(pod, measured) ?? longDrain(held[0], measured);
  return [...lockDelays(held), ...findings, ...outsideCredentials(pod), ...(drain ? [drain] : [])];
}

/** Locks that no hook can free. */
function lockDelays(held: Held[]): Finding[] {
  const reasons = held.flatMap(({ pod, election }) =>
    election.flatMap((half) => whyNeverBeforeStop(pod, half) ?? []),
  );
  return [...new Set(reasons)].map((reason) => ({ reason }));
}

/** A fenced leader cannot renew, and some libraries end the process when its lease is over. */
function longDrain({ pod, lock }: Held, measured: Measured | undefined): Finding | undefined {
  const lease = lock.durationSeconds ?? 0;
  if (measured?.drainSeconds) {
    const seconds = Math.round(measured.drainSeconds.max - ownHookSeconds(pod).min);
    const detail = `it drained for ${seconds} s, and its lease lasts ${lease} s`;
    return seconds > lease ? { reason: 'long-drain', detail } : undefined;
  }
  // Most pods leave the grace period at its default, which says nothing about their drain.
  const grace = ownGraceSeconds(pod.spec);
  return grace > Math.max(DEFAULT_GRACE_SECONDS, lease)
    ? { reason: 'long-drain', detail: `its grace period is ${grace} s` }
    : undefined;
}
